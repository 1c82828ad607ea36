"""Settings from text and from Python, for the package's models and for a user's."""

from __future__ import annotations

import enum
import pickle
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import flax.linen as nn
import jax.numpy as jnp
import nilmjax
import numpy as np
import pytest

from experiments.cli.main import parse
from experiments.inference.model import Model
from experiments.runs import settings
from experiments.runs.plan import plan
from experiments.tasks.bert import Bert, MaskedRecipe
from experiments.tasks.rapc import Rapc
from tests.making import lighten


class Norm(enum.Enum):
    L1 = 1
    L2 = 2


class Layers(nn.Module):
    widths: tuple[int, ...]

    @nn.compact
    def __call__(self, window, train):
        for width in self.widths:
            window = nn.Dense(width)(window)
        return {"appliances": window[:, None]}


@dataclass(frozen=True)
class Mine(nilmjax.Task):
    weight: float = 1.0
    """Of the only term, up to 100%. Can be swept. (default: 1.0)"""
    offset: float = 0.0
    depth: int = 1
    biased: bool = True
    tag: str = "a"
    clip: float | None = None
    suffix: str | None = None
    widths: tuple[int, ...] = (2,)
    kernels: Sequence[int] = (3,)
    bounds: tuple[int, float] = (0, 1.0)
    norm: Norm = Norm.L1
    pooling: Literal["none", "max"] = "max"

    @property
    def geometry(self):
        return nilmjax.Geometry(before=2, span=1, after=2)

    def network(self):
        return Layers((*self.widths, len(self.scaling.appliances)))

    def terms(self, outputs, targets):
        error_w = jnp.abs(outputs["appliances"] - targets.appliance_w)
        return {"error": self.weight * jnp.where(targets.known, error_w**self.norm.value, 0).mean()}


@dataclass(frozen=True)
class WithFunction(Mine):
    activation: Callable = abs


@pytest.fixture(autouse=True)
def restore_models():
    before = dict(nilmjax.MODELS)
    yield
    nilmjax.MODELS.clear()
    nilmjax.MODELS.update(before)


@pytest.fixture
def config(refit, tmp_path):
    houses = {"train": "2:..30%", "val": "2:30%..45%", "appliances": "fridge"}
    return nilmjax.Train(model="rapc", data=refit, **houses, seeds=[0], out=tmp_path / "run")


def stated(task, given):
    return settings.stated(task, nilmjax.Train(model=task, settings=given, out="run"))


@pytest.mark.parametrize(
    ("name", "text", "from_python", "value"),
    [
        ("weight", "1", 1, 1.0),
        ("weight", "0.5", np.float32(0.5), 0.5),
        ("offset", "-2e-1", -0.2, -0.2),
        ("depth", "3", np.int64(3), 3),
        ("biased", "False", False, False),
        ("tag", "007", "007", "007"),
        ("tag", "true", "true", "true"),
        ("clip", "2", 2, 2.0),
        ("clip", "None", None, None),
        ("suffix", "none", None, None),
        ("suffix", "1", "1", "1"),
        ("widths", "8, 4", [8, 4], (8, 4)),
        ("widths", "", (), ()),
        ("kernels", "5", np.array([5]), (5,)),
        ("bounds", "1,2.5", (1, 2.5), (1, 2.5)),
        ("norm", "l2", Norm.L2, Norm.L2),
        ("pooling", "None", "none", "none"),
    ],
)
def test_text_and_python_give_the_declared_type(name, text, from_python, value):
    for given in (f"{name}={text}", {name: from_python}):
        result = stated(Mine(), given)[name]
        assert result == value
        assert type(result) is type(value)


@pytest.mark.parametrize(
    ("text", "from_python", "message"),
    [
        ("weight=true", {"weight": True}, "weight must be a number, not"),
        ("weight=nan", {"weight": float("nan")}, "weight must be a number, not"),
        ("weight=a", {"weight": "0.5"}, "weight must be a number, not"),
        ("depth=2.0", {"depth": 2.0}, "depth must be a whole number, not"),
        ("biased=1", {"biased": 1}, "biased must be true or false"),
        ("clip=false", {"clip": False}, "clip must be a number, or none"),
        ("widths=1,x", {"widths": 3}, "widths must be a list with commas, in which each item is a whole number"),
        ("bounds=1", {"bounds": (1,)}, "bounds must be a list with commas of a whole number and a number"),
        ("norm=l3", {"norm": "L3"}, "norm must be one of L1, L2"),
        ("pooling=min", {"pooling": None}, "pooling must be one of none, max"),
        ("learning_rate=0", {"learning_rate": 0}, "learning_rate must be a number above 0"),
        ("patience=-1", {"patience": -1}, "patience must be a whole number of 0 or more"),
        ("colour=red", {"colour": "red"}, "no setting colour"),
    ],
)
def test_text_and_python_are_refused_alike(text, from_python, message):
    for given in (text, from_python):
        with pytest.raises(nilmjax.InputError, match=message):
            stated(Mine(), given)


def test_a_function_is_neither_read_from_text_nor_stored(config):
    with pytest.raises(nilmjax.InputError, match=r"activation has the type .*Callable.*cannot be given as text"):
        stated(WithFunction(), "activation=true")
    with pytest.raises(nilmjax.InputError, match=r"activation is .* which a run cannot store"):
        nilmjax.train(replace(config, model=WithFunction()))
    assert not config.out.exists()


def test_mappings_describe_the_same_run_as_the_flags(config):
    flags = "--set context=4 lambda-res=1 --thresholds Fridge=60 --sweep lambda_agg=0.1,0.3 --variants a: b:alpha_max=1"
    parsed = parse(f"train rapc --out run {flags}".split())
    as_text = replace(
        config, **{name: getattr(parsed, name) for name in ("settings", "thresholds", "sweep", "variants")}
    )
    as_data = replace(
        config,
        settings={"context": 4, "lambda_res": 1},
        thresholds={"fridge": 60},
        sweep={"lambda_agg": np.array([0.1, 0.3])},
        variants={"a": {}, "b": {"alpha_max": 1}},
    )
    identity = plan(as_data).identity()
    assert identity == plan(pickle.loads(pickle.dumps(as_text))).identity()
    assert identity.thresholds_w == [60.0]
    assert [(member["variant"], member["numbers"]) for member in identity.members] == [
        ("a lambda_agg=0.1", {"lambda_agg": 0.1}),
        ("a lambda_agg=0.3", {"lambda_agg": 0.3}),
        ("b lambda_agg=0.1", {"alpha_max": 1.0, "lambda_agg": 0.1}),
        ("b lambda_agg=0.3", {"alpha_max": 1.0, "lambda_agg": 0.3}),
    ]


def test_a_sweeps_labels_keep_the_spelling_of_its_values(config):
    members = settings.members(Rapc(), replace(config, sweep="learning_rate=3e-4,0.0010"))
    assert [member.variant for member in members] == ["learning_rate=3e-4", "learning_rate=0.0010"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sweep": {"lambda_agg": 0.1}}, "needs a list of values"),
        ({"sweep": {"lambda_agg": []}}, "needs a list of values"),
        ({"sweep": {"lambda_agg": [0.1, 0.1]}}, "twice"),
        ({"sweep": ["lambda_agg=0.1", "lambda_agg=0.2"]}, "twice"),
        ({"sweep": {"batch_size": [8, 16]}}, "batch_size is fixed"),
        ({"sweep": {"lambda_agg": range(1025)}}, "at most 1024 members"),
        ({"variants": ["a:", "a:alpha_max=1"]}, "twice"),
        ({"variants": {"a": 1}}, "Expected a mapping"),
        ({"variants": {1: {}}}, "must be a string"),
        ({"settings": [("epochs", 1)]}, "Expected a mapping"),
        ({"thresholds": {"fridge": 0}}, "fridge must be a number above 0"),
        ({"seeds": [0.5]}, "--seeds needs"),
        ({"epochs": 1.5}, "epochs must be a whole number"),
        ({"model": "gru-bert", "sweep": {"dropout_percent": [10, 100]}}, "dropout_percent must be under 100"),
        ({"model": Rapc(recipe=MaskedRecipe())}, "another class of recipe"),
        ({"model": Mine}, "an instance of a Task"),
        ({"model": Rapc(lambda_agg=-1.0)}, "lambda_agg must be a number of 0 or more"),
    ],
)
def test_bad_values_from_python_get_a_message(config, changes, message):
    with pytest.raises(nilmjax.InputError, match=message):
        plan(replace(config, **changes))


@pytest.mark.parametrize("flags", ["--set epochs", "--variants plain", "--sweep lambda_agg"])
def test_text_that_is_no_assignment_is_refused_like_any_malformed_flag(flags, capsys):
    with pytest.raises(SystemExit, match="2"):
        parse(f"train rapc --out run {flags}".split())
    assert "NAME=VALUE" in capsys.readouterr().err


def test_a_task_of_a_known_class_is_the_same_run_as_its_name_and_settings(config):
    by_task = plan(replace(config, model=Bert(recurrence="bigru", window=16), settings={"width": 8}))
    by_name = plan(replace(config, model="bigru-bert", settings={"window": 16, "width": 8}))
    assert by_task.identity() == by_name.identity()


def test_two_classes_cannot_share_a_name(config):
    nilmjax.MODELS["Mine"] = (WithFunction, {})
    with pytest.raises(nilmjax.InputError, match="The name Mine already stands for"):
        plan(replace(config, model=Mine()))


def test_a_users_task_is_swept_stored_resumed_and_reopened(config, tmp_path, monkeypatch):
    lighten(monkeypatch)
    task = Mine(widths=(3, 2), norm=Norm.L2, suffix="none", recipe=nilmjax.Recipe(epochs=1, steps_per_epoch=2))
    config = replace(config, model=task, sweep={"weight": [1, 2]})
    run = nilmjax.train(config)
    assert list(run.metrics["model"].unique()) == ["Mine[weight=1]", "Mine[weight=2]", "always-off"]
    # Adam's steps do not depend on the loss's scale, so twice the weight gives twice the loss.
    once, twice = run.history["val_loss"]
    assert twice == pytest.approx(2 * once, rel=1e-3)

    # A new process does not know the class, and the run holds no code to find it by.
    del nilmjax.MODELS["Mine"]
    with pytest.raises(nilmjax.InputError, match=r"no model Mine.*nilmjax.MODELS\['Mine'\] ="):
        nilmjax.evaluate(nilmjax.Evaluate(run=run.path, test="3", out=tmp_path / "scores"))
    assert nilmjax.train(config).metrics.equals(run.metrics)
    reopened = Model.load(run.path / "model").task
    assert replace(reopened, scaling=task.scaling) == task
    with pytest.raises(nilmjax.InputError, match="differs in settings"):
        nilmjax.train(replace(config, model=replace(task, norm=Norm.L1)))


def test_a_type_that_cannot_be_resolved_gets_a_message(config):
    @dataclass(frozen=True)
    class Unresolved(Mine):
        shape: NotImported = 1

    nilmjax.MODELS["unresolved"] = (Unresolved, {})
    with pytest.raises(nilmjax.InputError, match="NotImported"):
        plan(replace(config, model="unresolved"))


def help_text(line, capsys):
    with pytest.raises(SystemExit, match="0"):
        parse(line.split())
    return " ".join(re.sub("[│╭╮╰╯─]", " ", capsys.readouterr().out).split())


@pytest.mark.parametrize("command", ["train", "crossval"])
def test_help_lists_a_models_settings_after_the_flags(command, capsys):
    nilmjax.MODELS["mine"] = (Mine, {"depth": 4})
    text = help_text(f"{command} mine --help", capsys)
    assert text.index("--fine-tune") < text.index("The settings of mine.")
    for line in (
        "weight=FLOAT Of the only term, up to 100%. Can be swept. (default: 1.0)",
        "depth=INT (default: 4)",
        "clip=FLOAT|none (default: none)",
        "norm={L1,L2} (default: L1)",
        "bounds=INT,FLOAT (default: 0,1.0)",
    ):
        assert line in text
    assert "The settings of" not in help_text(f"{command} --help", capsys)


@pytest.mark.parametrize("model", list(nilmjax.MODELS))
def test_every_models_help_names_all_of_its_settings(model, capsys):
    text = help_text(f"train {model} -h", capsys)
    assert all(f" {name}=" in text for name in nilmjax.task_named(model).settings())
