"""What a stored run keeps: its settings, its notes, its variants and the samples that it has seen."""

import io
import json
import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from orbax.checkpoint import v1 as ocp

import experiments
from data_pipeline.scaling import Scaling
from data_pipeline.sources import layouts
from experiments import formats, tasks
from experiments.engine import checkpoints
from experiments.engine.members import Member, stack
from experiments.inference.dead_outputs import dead_output_notes
from experiments.inference.model import Model
from experiments.runs import fitting, seen, sketches, training
from experiments.runs.plan import plan
from experiments.runs.splits import open_data, read_split
from experiments.storage import run_metadata
from experiments.tasks.electricity import Electricity
from experiments.tasks.rapc import Rapc
from tests.making import lighten, recording

TINY = ("context=4", "batch_size=8", "steps_per_epoch=2", "val_stride=50")
FORMER = {"output_activation": "softplus", "loss_units": "watts"}
NEWER = {"output_activation": "abs", "loss_units": "standardised"}


def set_defaults(patch, defaults):
    patch.setitem(tasks.MODELS, "rapc", (tasks.MODELS["rapc"][0], defaults))


def as_format_2(patch):
    """Runs that are begun under this patch have the format number and the defaults of release 0.2.0."""
    set_defaults(patch, FORMER)
    patch.setattr(run_metadata, "FORMAT", 2)
    patch.setattr(sketches, "write_sketches", lambda *_: None)


def stop_after_an_epoch(patch):
    save_epoch = checkpoints.save_epoch

    def save_and_stop(*args):
        save_epoch(*args)
        raise KeyboardInterrupt

    patch.setattr(checkpoints, "save_epoch", save_and_stop)


@pytest.fixture(scope="module", autouse=True)
def light():
    with pytest.MonkeyPatch.context() as patch:
        lighten(patch)
        patch.setattr("experiments.reports.figures.curves", lambda *_: None)
        patch.setattr("experiments.reports.page.Page.html", lambda _: "")
        patch.setattr("experiments.runs.scoring.run_page", lambda _: experiments.Page("", [], []))
        set_defaults(patch, NEWER)
        yield


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    root = tmp_path_factory.mktemp("stored") / "Energy [2026]"
    data = layouts.write(root / "data", "table", [1, 2], days=0.5) / "home1.csv"
    houses = {"train": "0%..60%", "val": "60%..70%", "test": "70%..100%"}
    return experiments.Train(model="rapc", data=str(data), **houses, seeds=(0,), epochs=2, settings=TINY, out=str(root))


@pytest.fixture(scope="module")
def sweep(config):
    variants = ("weak:lambda_agg=0.1", "strong:lambda_agg=0.9")
    return experiments.train(replace(config, seeds=(0, 1), variants=variants, out=config.out / "sweep"))


@pytest.fixture(scope="module")
def old(config):
    with pytest.MonkeyPatch.context() as patch:
        as_format_2(patch)
        return experiments.train(replace(config, out=config.out / "old"))


def test_strings_serve_as_paths(config, sweep):
    assert experiments.Run(str(sweep.path)).metrics.equals(sweep.metrics)
    assert (config.data, config.train) == ((config.out / "data" / "home1.csv",), ("0%..60%",))
    assert Model.load(str(sweep.path / "model")).name == "rapc"


@pytest.mark.parametrize("stored_format", [1, 2])
def test_an_old_model_loads_and_is_fine_tuned_with_its_former_values(stored_format, old, config, tmp_path):
    arrays, metadata = checkpoints.load(old.path / "model")
    added = formats.former_settings("rapc", stored_format)
    settings = {name: value for name, value in metadata["settings"].items() if name not in added}
    metadata |= {"format": stored_format, "settings": settings}
    ocp.save(tmp_path / "model", arrays, custom_metadata={"facts": json.dumps(metadata)})
    assert Model.load(tmp_path / "model").task.settings().items() >= FORMER.items()
    assert plan(replace(config, fine_tune=tmp_path / "model")).task.settings().items() >= FORMER.items()
    assert plan(config).task.settings().items() >= NEWER.items()


def test_a_finished_old_run_is_returned_as_it_is_unless_other_values_are_stated(old, config, tmp_path):
    before = (old.path / "config.json").read_bytes()
    again = experiments.train(replace(config, out=old.path))
    assert "keeps its output_activation=softplus loss_units=watts" in " ".join(again.notes)
    assert (old.path / "config.json").read_bytes() == before
    with pytest.raises(experiments.InputError, match="differs in settings"):
        experiments.train(replace(config, out=old.path, settings=(*TINY, "loss_units=standardised")))
    # A run of today's format with the former values has them because its command said so.
    recent = shutil.copytree(old.path, tmp_path / "recent")
    (recent / "config.json").write_text(json.dumps(old.config | {"format": 3}))
    with pytest.raises(experiments.InputError, match="differs in settings"):
        experiments.train(replace(config, out=recent))


def test_a_killed_old_run_resumes_under_its_own_values_and_gets_its_notes(old, config, nilm, tmp_path, monkeypatch):
    killed = replace(config, out=tmp_path / "file:killed")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        as_format_2(patch)
        stop_after_an_epoch(patch)
        experiments.train(killed)
    (killed.out / "checkpoints" / "mine.txt").write_text("mine")
    monkeypatch.setattr(training, "dead_output_notes", lambda *_: ["Dead output."])
    monkeypatch.chdir(tmp_path)
    run = experiments.Run(experiments.train(replace(killed, out="file:killed")).path)
    pd.testing.assert_frame_equal(run.metrics, old.metrics)
    assert "Dead output." in run.notes and "An earlier release began" in " ".join(run.notes)
    assert [path.name for path in (run.path / "checkpoints").iterdir()] == ["mine.txt"]
    assert "Dead output." in experiments.evaluate(experiments.Evaluate(run=run.path, test="90%..", out="~")).notes
    meter = pd.Series(100.0 + np.arange(99) % 7, pd.date_range("2024-01-01", periods=99, freq="8s", tz="UTC"))
    assert "Dead output." in experiments.disaggregate(meter, model=run.path / "model").attrs["notes"]
    meter.rename("power").rename_axis("time").to_csv("meter.csv")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("meter.csv").read_bytes())))
    assert "Dead output." in nilm("stream --model", run.path)[2]


@pytest.mark.parametrize(
    ("module", "command"),
    [
        ("experiments.commands.crossval", "crossval rapc --houses 2 3 9"),
        ("experiments.commands.table", "table rapc-7 --models rapc --train 2 --val 9 --test 20"),
    ],
)
def test_every_run_of_an_old_table_or_cross_validation_keeps_its_values(
    module, command, nilm, refit, tmp_path, monkeypatch
):
    line = f"{command} --data {refit} --seeds 0 --epochs 1 --out {tmp_path} --set {' '.join(TINY)}"

    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        as_format_2(patch)
        patch.setattr(fitting, "fit_model", stop)
        assert nilm(line)[0] == 130
    (begun,) = (file.parent for file in tmp_path.rglob("config.json"))
    asked = []
    monkeypatch.setattr(f"{module}.run_plan", lambda planned, out, _: asked.append((planned, out)))
    monkeypatch.setattr("experiments.tables.pages.results_page", stop)
    monkeypatch.setattr("experiments.commands.crossval._summary", stop)
    assert nilm(line)[0] == 130
    assert asked[0][1] == begun and all(planned.task.settings().items() >= FORMER.items() for planned, _ in asked)


def test_fine_tuning_from_a_sweep_never_mixes_its_variants(sweep, config):
    stored = Model.load(sweep.path / "model").variables["params"]

    def assert_starts_from(members, **changes):
        planned = plan(replace(config, fine_tune=sweep.path, seeds=(0, 1, 2), **changes))
        start = planned.pretrained.variables(planned.task, planned.members)["params"]
        jax.tree.map(lambda ours, theirs: np.testing.assert_array_equal(ours, theirs[members]), start, stored)
        return planned

    first = assert_starts_from([0, 1, 0])
    assert first.task.lambda_agg == 0.1 and "Its first setting is used: weak." in " ".join(first.notes)
    assert_starts_from([2, 3, 2, 0, 1, 0], variants=("strong:lambda_agg=0.9", "weak:lambda_agg=0.1"))


def test_electricity_is_fine_tuned_from_all_of_its_weights():
    fresh, trained = ({"params": {"decoder": {"out": value}}} for value in (0, 1))
    task = Electricity()
    assert task.recipe.load_pretrained(task, fresh, trained | {"appliance_index": [0]}) == trained


def seen_splits(run, path, extent):
    houses = open_data([path], [])
    notes = seen.seen_notes(run, houses, read_split(houses, [extent], run.config["period_s"]))
    return [note.split()[-2] for note in notes]


@pytest.mark.parametrize("which", ["sweep", "old"])
def test_seen_samples_are_known_by_their_content(which, request, config, tmp_path):
    run, frame = request.getfixturevalue(which), pd.read_csv(config.data[0])
    renamed = shutil.copy(config.data[0], tmp_path / "renamed.csv")
    assert seen_splits(run, renamed, "0%..65%") == ["training", "validation"]
    assert seen_splits(run, renamed, "70%..100%") == []
    frame.iloc[1003:2500].round(0).to_parquet(tmp_path / "part.parquet")
    assert seen_splits(run, tmp_path / "part.parquet", "0%..100%") == ["training"]
    namesake = shutil.copy(config.data[0].with_name("home2.csv"), tmp_path / "home1.csv")
    assert seen_splits(run, namesake, "0%..100%") == []
    tuned = plan(replace(config, data=renamed, train="70%..90%", val="90%..", test="..50%", fine_tune=run.path))
    assert "in the earlier model's training split" in " ".join(tuned.notes)


def test_an_old_run_knows_its_samples_after_its_file_has_moved(old, config, tmp_path):
    copy = shutil.copytree(old.path, tmp_path / "run")
    (copy / "config.json").write_text(json.dumps(old.config | {"data": [str(tmp_path / "gone.csv")]}))
    (copy / "report.html").unlink()
    moved = shutil.copy(config.data[0], tmp_path / "moved.csv")
    assert seen_splits(experiments.Run(copy), moved, "10%..20%") == ["training"]


def test_a_test_house_that_is_a_copy_of_the_training_house_is_flagged(config, tmp_path):
    copy = shutil.copy(config.data[0], tmp_path / "copy.csv")
    notes = plan(replace(config, data=(*config.data, copy), train="home1:..60%", val="home1:60%..", test="copy")).notes
    assert "in the training split too, under another name" in " ".join(notes)


def test_dead_outputs_are_named_with_their_seeds_and_variant():
    scaling = replace(Scaling.nominal(3), appliances=["fridge", "kettle", "idle"], threshold_w=[50.0, 2000.0, 20.0])
    task = Rapc(scaling=scaling, context=4)
    # The kettle runs once, and the network answers only to that sample. The stand-in reads a window's first reading.
    aggregate_w = np.full(50_000, 500.0)
    aggregate_w[30_000:30_005] = 3000
    kettle_w = np.where(np.arange(50_000) == 30_004, 2400, 0)
    data = recording(range(50_000), aggregate_w, fridge=np.full(50_000, 90), kettle=kettle_w, idle=0 * kettle_w)

    def weights(residual, fridge, kettle_slope):
        dense = {"kernel": np.float32([[0, 0, kettle_slope, 0]]), "bias": np.float32([residual, fridge, -20, -20])}
        return {"params": {"Dense_0": dense}}

    unweighted = {"lambda_res": 0.0, "lambda_agg": 0.0}
    members = [Member(0, "full"), Member(1, "full"), Member(2, "full"), Member(0, "plain", unweighted)]
    variables = stack([weights(1, 1, 10), weights(-20, 1, 0), weights(1, 1, 0), weights(-20, -20, 10)])
    notes = dead_output_notes(Model("rapc", task, members, variables, []), [data])
    assert sorted(note.partition(". ")[0] for note in notes) == [
        "Dead output in rapc[full]: kettle (seeds 1, 2), residual (seed 1)",
        "Dead output in rapc[plain]: fridge (seed 0)",
    ]


@pytest.mark.parametrize("name", ["file:Energy [2026]", "~", os.fsdecode(b"caf\xe9")], ids=ascii)
def test_data_are_read_under_any_folder(name, config, refit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = Path(name)
    shutil.copytree(refit, folder / "refit")
    (folder / "home.parquet").write_bytes(pd.read_csv(config.data[0]).to_parquet())
    for moved, original, house in [("refit", refit, "2"), ("home.parquet", config.data[0], "0%..100%")]:
        (ours,), (theirs,) = (read_split(open_data([path], []), [house], None) for path in (folder / moved, original))
        np.testing.assert_array_equal(ours.aggregate_w, theirs.aggregate_w)


def test_a_waiting_plan_gets_its_own_samples_back_or_says_that_they_changed(config, tmp_path):
    file = shutil.copy(config.data[0], tmp_path / "home.csv")
    planned = plan(replace(config, data=file))
    waiting = planned.without_samples()
    assert not waiting.splits and waiting.identity() == planned.identity()
    for split, (part,) in waiting.with_samples().splits.items():
        np.testing.assert_array_equal(part.appliance_w, planned.splits[split][0].appliance_w)
    pd.read_csv(file).iloc[:-100].to_csv(file, index=False)
    with pytest.raises(experiments.InputError, match="have changed since"):
        waiting.with_samples()
