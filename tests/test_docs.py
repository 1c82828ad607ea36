"""The manual's commands, examples and names against the code."""

import re
import sys
import types
from dataclasses import fields
from pathlib import Path
from pkgutil import resolve_name

import pytest

import experiments
from experiments.cli.main import parse
from experiments.tables import PRESETS
from experiments.tasks import MODELS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TEXT = "\n".join(page.read_text(encoding="utf-8") for page in PAGES).replace("\\\n", " ")


def test_every_command_parses():
    commands = re.findall(r"^nilm (.*)$", TEXT, re.MULTILINE) + re.findall(r"`nilm (table [^`]+)`", TEXT)
    assert len(commands) > 20
    for command in commands:
        config = parse(command.split())
        for name, known in [("name", PRESETS), ("model", MODELS)]:
            assert name not in {field.name for field in fields(config)} or getattr(config, name) in known


def test_every_function_named_exists():
    names = set(re.findall(r"`((?:rapc|bertnilm|data_pipeline|experiments)\.[\w.]+)`", TEXT))
    assert len(names) > 30 and all(resolve_name(name) is not None for name in names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_toy_model_trains_and_learns_with_no_change_to_the_engine(refit, tmp_path, monkeypatch):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "architecture.md").read_text("utf-8"), re.DOTALL)
    monkeypatch.setitem(sys.modules, "toy", types.ModuleType("toy"))
    monkeypatch.setitem(MODELS, "toy", None)
    exec(code, vars(sys.modules["toy"]))
    houses = {"data": (refit,), "train": ("2:..70%",), "val": ("2:70%..",), "appliances": ("fridge",)}
    sweep = ("learning_rate=1e-9,1e-2",)
    run = experiments.train(experiments.Train(model="toy", **houses, epochs=5, sweep=sweep, out=tmp_path))
    idle, learnt = (
        run.metrics.query("appliance == 'mean' and metric == 'mae'").groupby("model", sort=False)["value"].mean()[:2]
    )
    assert learnt < 0.7 * idle and len(code.splitlines()) < 60
