from dataclasses import dataclass
from functools import partial

import flax.linen as nn
import jax
import numpy as np
import pytest

from data_pipeline import cache, scaling
from data_pipeline.appliances import THRESHOLDS_W
from data_pipeline.labels import label
from data_pipeline.sources import find_houses
from data_pipeline.windows import Geometry, Windows
from experiments.cpu_tuning import sizes
from experiments.engine import step
from experiments.engine import trainer as trainer_module
from experiments.engine.loop import fit
from experiments.engine.members import Member, take
from experiments.engine.state import DIVERGED, RUNNING, STOPPED, end_epoch, learning_rate
from experiments.engine.task import Task
from experiments.engine.trainer import Trainer
from experiments.presets import PRESETS
from experiments.tasks import task_named
from tests.making import random_batch, random_variables

SEEDS = [Member(0), Member(1), Member(2)]


class TinyNet(nn.Module):
    @nn.compact
    def __call__(self, window, train):
        x = nn.Dropout(0.2, deterministic=not train)(nn.BatchNorm(not train)(nn.Dense(4, use_bias=False)(window)))
        return {"appliances": nn.Dense(2)(x)[:, None]}


@dataclass(frozen=True)
class Tiny(Task):
    @property
    def geometry(self):
        return Geometry(2, 1, 2)

    def network(self):
        return TinyNet()

    def terms(self, outputs, targets):
        return {"mse": ((outputs["appliances"] - targets.appliance_w / 100) ** 2).mean()}


@pytest.fixture(autouse=True)
def two_steps_a_call(monkeypatch):
    """An epoch of `Tiny` then has a whole call and a short one."""
    monkeypatch.setitem(sizes.SIZES, TinyNet, sizes.CallSizes(steps=2, windows=128))


@pytest.fixture(scope="module")
def prepare(refit):
    house = cache.load(find_houses([refit])[1]).with_appliances(["fridge", "kettle"])
    parts = [label(house, THRESHOLDS_W, "raw")]

    def prepare(task, **settings):
        small = {"scaling": scaling.measure(parts, THRESHOLDS_W), "batch_size": 8, "steps_per_epoch": 3}
        task = task.with_settings(small | settings)
        return task, Windows(parts, task.training_geometry, 29, task.recipe.padded)

    return prepare


def assert_equal(a, b):
    jax.tree.map(np.testing.assert_array_equal, jax.device_get(a), jax.device_get(b))


def distance(a, b):
    """Between two trees, as a share of the second's norm."""
    a, b = (np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(tree)]) for tree in (a, b))
    return np.linalg.norm(a - b) / np.linalg.norm(b)


def learnt(states):
    """Adam's moments show every gradient so far, and are not blurred where a gradient is all rounding."""
    return [
        leaf for path, leaf in jax.tree.leaves_with_path(states.opt_state) if ".mu" in jax.tree_util.keystr(path)
    ], states.variables.get("batch_stats")


FAMILIES = {
    "rapc": {"context": 20},
    "rapc-dense": {"width": 2, "batch_size": 2},
    "cnn": {"context": 20},
    "bigru-bert": {"width": 8, "window": 16},
    "gru": {"window": 8},
}


@pytest.mark.parametrize("model", FAMILIES)
def test_vmapped_seeds_take_one_jitted_call_and_equal_each_seed_alone(prepare, monkeypatch, model):
    # Adam turns a gradient that is all rounding into a whole step, which at a higher rate can flip a ReLU.
    task, windows = prepare(task_named(model), learning_rate=1e-6, **FAMILIES[model])
    calls, compile_steps = [], trainer_module.compile_steps

    def counting(*args):
        compiled = compile_steps(*args)
        return lambda *inputs: calls.append(compiled) or compiled(*inputs)

    monkeypatch.setattr(trainer_module, "compile_steps", counting)
    together = Trainer(task, SEEDS, windows, at_once=3)
    start = jax.device_get(together.init_states())
    states, losses = together.train_epoch(start, 1)
    assert len(calls) == 1 and states.step.tolist() == [3, 3, 3]

    alone = Trainer(task, SEEDS[:1], windows, at_once=1)
    for seed in range(3):
        alone.sharding.batch_seeds = [seed]
        own, loss = alone.train_epoch(take(start, slice(seed, seed + 1)), 1)
        assert loss[0] == pytest.approx(losses[seed], rel=1e-4)
        assert distance(learnt(take(states, seed)), learnt(take(own, 0))) < 2e-3
        assert distance(learnt(take(states, seed - 1)), learnt(take(own, 0))) > 0.1


@pytest.mark.parametrize("at_once", [1, 3, 4])
def test_a_sweep_member_equals_its_setting_run_alone_however_members_are_mapped(prepare, tmp_path, at_once):
    task, windows = prepare(Tiny(), epochs=2)
    members = [Member(seed, f"{rate}", {"learning_rate": rate}) for rate in (1e-3, 1e-1) for seed in (5, 4)]
    swept, history = fit(Trainer(task, members, windows, at_once), windows, tmp_path / "swept")
    alone, own = fit(
        Trainer(task.with_settings({"learning_rate": 0.1}), [Member(4)], windows), windows, tmp_path / "alone"
    )
    assert (
        distance(take(swept.best_variables, 3), take(alone.best_variables, 0))
        < 1e-2
        < distance(take(swept.best_variables, 1), take(alone.best_variables, 0))
    )
    assert history[-1]["train_loss"] == pytest.approx(own[-1]["train_loss"], rel=1e-4)


def test_m1_in_a_sweep_equals_a_network_with_no_residual_branch(prepare):
    task, windows = prepare(task_named("rapc"), context=20)
    m1 = dict(PRESETS["rapc-5"].rows[0].hparams)
    swept = Trainer(task, [Member(0, "M7"), Member(0, "M1", m1)], windows)
    bare = Trainer(task.with_settings(m1 | {"residual_branch": False}), [Member(0)], windows)
    (states, losses), (own, loss) = (trainer.train_epoch(trainer.init_states(), 1) for trainer in (swept, bare))
    shared = {name: params for name, params in states.variables["params"].items() if name != "residual_branch"}
    assert losses[1] == pytest.approx(loss[0], rel=1e-5) and losses[0] > 1.5 * losses[1]
    assert distance(take(shared, 1), take(own.variables["params"], 0)) < 1e-5


def test_a_whole_sweep_compiles_once_and_takes_fewer_at_a_time_where_memory_is_short(prepare, monkeypatch, tmp_path):
    task, windows = prepare(Tiny(), epochs=2)
    widths, train_members = [], trainer_module.train_members
    monkeypatch.setattr(trainer_module, "train_members", lambda *args: widths.append(args[1]) or train_members(*args))
    members = [Member(seed, f"{n}", {"learning_rate": n / 100}) for n in range(1, 8) for seed in range(3)]
    fit(Trainer(task, members, windows, 21), windows, tmp_path)
    assert widths == [21]
    monkeypatch.setattr(trainer_module, "free_bytes", lambda: 10_000.0)
    trainer = Trainer(task, members, windows, 21)
    assert trainer.train_epoch(trainer.init_states(), 1)[0].step.tolist() == [3] * 21 and widths[-1] < 21


def test_a_resumed_run_equals_an_unbroken_one(prepare, tmp_path):
    task, windows = prepare(Tiny(), epochs=5, learning_rate=0.3, plateau_patience=1)
    trainer, seen = Trainer(task, SEEDS, windows), []

    def interrupt(epoch, states):
        if epoch == 3:
            raise KeyboardInterrupt

    unbroken, history = fit(trainer, windows, tmp_path / "unbroken")
    with pytest.raises(KeyboardInterrupt):
        fit(trainer, windows, tmp_path / "broken", observe=interrupt)
    resumed, joined = fit(
        Trainer(task, SEEDS, windows), windows, tmp_path / "broken", observe=lambda e, _: seen.append(e)
    )
    assert seen == [3, 4, 5]
    assert_equal(resumed, unbroken)
    assert [row | {"seconds": 0} for row in joined] == [row | {"seconds": 0} for row in history]


@pytest.mark.parametrize("at_once", [1, 3])
def test_a_stopped_seed_is_frozen_and_a_diverged_one_stops_while_the_rest_go_on(prepare, at_once):
    task, windows = prepare(Tiny())
    trainer = Trainer(task, [Member(0), Member(1, "wild", {"learning_rate": 1e30}), Member(2)], windows, at_once)
    before = jax.device_get(trainer.init_states())._replace(status=np.array([STOPPED, RUNNING, RUNNING], np.int32))
    after, rows = trainer.run_epoch(before, 1, windows)
    assert_equal(take(after, 0), take(before, 0))
    assert after.status.tolist() == [STOPPED, DIVERGED, RUNNING] and after.step.tolist() == [0, 1, 3]
    assert [(row["member"], row["status"]) for row in rows] == [(1, "diverged"), (2, "running")]
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(after.variables))


def test_the_schedule_of_section_4_1(prepare):
    task, windows = prepare(Tiny())
    state, rates = take(Trainer(task, SEEDS[:1], windows).init_states(), 0), []
    for epoch, loss in enumerate([5.0, 4.0, 4.5, 4.0, 4.1, 4.2, 4.3, 1.0], 1):
        state = state._replace(variables=jax.tree.map(lambda leaf, e=epoch: 0 * leaf + e, state.variables))
        state = end_epoch(task, state, epoch, np.float32(loss), np.float32(-loss))
        rates.append(float(learning_rate(task, state)))
        assert state.status == (STOPPED if epoch >= 7 else RUNNING)
    assert rates == pytest.approx([3e-4] * 4 + [1.5e-4] * 4)
    assert state.best_epoch == 2 and all((leaf == 2).all() for leaf in jax.tree.leaves(state.best_variables))
    assert learning_rate(task, state._replace(plateau_state=state.plateau_state._replace(scale=1e-9))) == pytest.approx(
        1e-6
    )


@pytest.mark.parametrize(
    ("model", "settings", "most"),
    [
        ("rapc", {"output_activation": "softplus", "loss_units": "watts"}, 0.5),
        # The fixture's kettle never runs, so its deviation cannot standardise a random batch in which it does.
        ("rapc", {"scaling": scaling.Scaling.nominal(2)}, 0.5),
        ("rapc-dense", {}, 0.25),
        ("bigru-bert", {}, 0.25),
    ],
)
def test_bfloat16_rounds_a_little_and_no_more(prepare, model, settings, most):
    task = prepare(task_named(model), **FAMILIES[model], **settings)[0]
    variables, batch = random_variables(task), random_batch(task, 8)

    def differentiate(precision):
        loss = jax.value_and_grad(partial(step.loss_fn, task.with_settings({"precision": precision})), has_aux=True)
        (value, _), gradients = jax.jit(loss)(variables["params"], variables, batch, jax.random.key(0))
        return float(value), gradients

    (rounded, rough), (exact, fine) = differentiate("bfloat16"), differentiate("float32")
    # Rounding flips some of RAPC-Net's ReLUs and maxima, so its gradient moves much further than its loss.
    assert rounded == pytest.approx(exact, rel=0.02) and 1e-5 < distance(rough, fine) < most
