"""The manual's commands, examples and names against the code."""

import io
import re
import sys
import types
from pathlib import Path
from pkgutil import resolve_name

import pytest

import experiments
from data_pipeline.sources import layouts
from experiments.cli.main import COMMANDS, parse
from experiments.config import TrainingFlags
from experiments.presets import PRESETS
from experiments.runs import settings
from experiments.tasks import MODELS
from tests.exports import PLAIN
from tests.making import lighten

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TEXT = "\n".join(page.read_text(encoding="utf-8") for page in PAGES).replace("\\\n", " ")


def test_every_command_parses():
    commands = re.findall(r"^nilm (.*)$", TEXT, re.MULTILINE) + re.findall(r"`nilm (table [^`]+)`", TEXT)
    assert len(commands) > 20
    for command in (command for command in commands if not command.startswith("--tyro")):
        config = parse(command.partition(" < ")[0].split())
        assert not isinstance(config, experiments.Table) or config.name in PRESETS
        assert not isinstance(config, TrainingFlags) or config.model in MODELS


def test_every_function_named_exists():
    names = set(re.findall(r"`((?:nilmjax|rapc|bertnilm|data_pipeline|experiments)\.[\w.]+)`", TEXT))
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


def test_the_manuals_commands_and_python_run_in_order_on_a_tiny_budget(nilm, tmp_path, monkeypatch):
    """Tables, downloads and clusters have tests of their own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    layouts.write(Path("REFIT"), "refit", (2, 3, 5, 9, 20), days=0.05)
    layouts.write(Path("UKDALE"), "ukdale", days=0.05)
    (layouts.write(Path("made"), "table", [1], days=0.05) / "home1.csv").rename("plugs.csv")
    Path("meter.csv").write_text(PLAIN)
    monkeypatch.setattr(layouts, "embedded", lambda: tmp_path / "REFIT")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(PLAIN.encode())))
    monkeypatch.setattr("experiments.assessment.simulated.DAYS", 1)
    lighten(monkeypatch)
    tiny = {"epochs": 1, "steps_per_epoch": 1, "batch_size": 2, "context": 4, "val_stride": 20}
    stated = settings.stated
    monkeypatch.setattr(
        settings,
        "stated",
        lambda task, config: stated(task, config) | {k: v for k, v in tiny.items() if k in task.settings()},
    )
    ran = set()
    for page in ("training", "gradients", "data", "your-data", "rapc-dense", "model-card"):
        text = (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8").replace("\\\n", " ")
        for command in re.findall(r"^nilm (?!table|download|--tyro)([^<\n]*)", text, re.MULTILINE):
            code, _, err = nilm(
                command.replace("--days 30", "--days 0.1") + " --sets 60s" * command.startswith("weights")
            )
            assert code == 0, (command, err)
            ran.add(command.split()[0])
        for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
            exec(code, {})
    assert ran == set(COMMANDS) - {"table", "download", "demo"}


def test_the_models_work_as_functions_as_their_page_shows():
    names = {}
    for code in re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/models-as-functions.md").read_text("utf-8"), re.DOTALL
    ):
        exec(code, names)
    assert names["sensitivity"].shape == (61,) and names["states"].step.tolist() == [1, 1, 1]
    assert len(set(names["losses"].tolist())) == 3


def test_shell_completion_knows_the_verbs_and_flags(capsys):
    with pytest.raises(SystemExit):
        parse(["--tyro-print-completion", "bash"])
    script = capsys.readouterr().out
    assert all(word in script for word in (*COMMANDS, "--timezone", "--fine-tune"))
