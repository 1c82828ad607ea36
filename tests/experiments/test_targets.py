"""Plug traces in a run, appliances that no house meters, and what fine-tuning keeps."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import experiments
from data_pipeline import appliances
from data_pipeline.sources import eco, tracebase
from experiments.engine.recipe import Recipe
from experiments.inference import shipped
from experiments.inference.model import Model
from experiments.runs import earlier, training, windowing
from experiments.runs.plan import plan
from experiments.storage import run_folder, run_metadata
from experiments.tables.jobs import jobs_of
from experiments.tables.narrowing import narrow
from tests.making import lighten

TINY = {"context": 4, "batch_size": 2, "steps_per_epoch": 1, "val_stride": 50, "augmentation": "all"}
TIMES = pd.date_range("2024-01-01", periods=900, freq="8s")
RUNNING = np.arange(900) % 300 < 30


@pytest.fixture(scope="module", autouse=True)
def light():
    with pytest.MonkeyPatch.context() as patch:
        lighten(patch)
        patch.setattr(Recipe, "takes_new_appliances", True)
        yield


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    folder = tmp_path_factory.mktemp("traces")
    for name in ("Toaster/tracebase_1", "Kettles/eco_1"):
        (folder / name).parent.mkdir()
        pd.DataFrame({"time": TIMES, "power": 900 * RUNNING}).to_csv(folder / f"{name}.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def config(refit, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "run"
    flags = {"train": "3", "val": "9", "test": "20", "seeds": (0,), "epochs": 1, "settings": TINY}
    return experiments.Train(model="rapc", data=refit, **flags, out=out)


@pytest.fixture(scope="module")
def run(config, traces):
    flags = {"appliances": ("fridge", "toaster", "car_charger"), "thresholds": {"toaster": 300}}
    return experiments.train(replace(config, traces=traces, fridges="all", **flags))


@pytest.fixture
def own_table(config, tmp_path):
    """The command for a user's table that meters a fridge and a tumble dryer."""
    fridge_w, dryer_w = 80 * (np.arange(900) % 100 < 40), 2000 * RUNNING
    columns = {"time": TIMES, "mains": 200 + fridge_w + dryer_w, "fridge": fridge_w, "tumble dryer": dryer_w}
    pd.DataFrame(columns).to_csv(tmp_path / "home.csv", index=False)
    return replace(config, data=tmp_path / "home.csv", train="..70%", val="70%..", test=(), out=tmp_path / "run")


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_run_learns_unmetered_appliances_and_does_not_score_them(run):
    model = Model.load(run.path / "model")
    scaling = model.task.scaling
    assert model.only_simulated == ["car_charger"] and scaling.threshold_w == [50, 300, 200]
    assert np.isfinite([scaling.std_w, scaling.on_ratio, scaling.limit_w]).all()
    mae = run.metrics.query("metric == 'mae' and model == 'rapc'").set_index("appliance")["value"]
    assert mae[["toaster", "car_charger"]].isna().all() and mae["mean"] == mae["fridge"] > 0
    notes = " ".join(run.metadata.model_notes)
    assert tracebase.CREDIT in notes and eco.CREDIT in notes and "1 kettle, 1 toaster" in notes
    assert "no real readings: car_charger." in notes and "car_charger never runs" not in notes


def test_evaluating_reads_the_fridges_as_the_run_did_and_gradients_need_no_traces(run, tmp_path):
    same = experiments.evaluate(experiments.Evaluate(run=run.path, test="20", out=tmp_path / "same"))
    assert same.metadata.identity.data == run.metadata.identity.data and tracebase.CREDIT in same.notes
    assert run.metadata.fridges == "all" and any("sum of all" in note for note in same.notes)
    page = experiments.gradients(experiments.Gradients(run=run.path, batches=1, out=tmp_path / "gradients"))
    assert tracebase.CREDIT in page.notes


def test_traces_identify_a_run_by_their_samples_and_reach_only_its_training(config, traces, tmp_path, monkeypatch):
    moved = shutil.copytree(traces, tmp_path / "moved")
    planned = plan(replace(config, traces=moved))
    assert set(plan(config).identity().data) == {"train", "val", "test"}
    assert planned.identity() == plan(replace(config, traces=traces)).identity()

    monkeypatch.setattr(windowing, "labelled_windows", lambda *args: [trace.house for trace in args[3]])
    assert planned.windows("train", planned.task) == ["traces/kettle/eco_1", "traces/toaster/tracebase_1"]
    assert planned.windows("val", planned.task) == []

    pd.DataFrame({"time": TIMES, "power": 800 * RUNNING}).to_csv(moved / "Kettles/eco_1.csv", index=False)
    assert plan(replace(config, traces=moved)).identity().differences(planned.identity()) == ["data"]
    with pytest.raises(experiments.InputError, match="files have changed"):
        planned.windows("train", planned.task)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--traces {} --set augmentation=none", "--traces would be ignored"),
        ("--traces {} --set augmentation=loads", "--traces would be ignored"),
        ("--appliances fridge car_charger --set augmentation=loads", "To learn it from simulation"),
        ("--appliances fridge sauna --traces {}", "heating_cooling, toaster."),
        ("--traces nowhere", "is not a folder"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(nilm, refit, traces, tmp_path, flags, message):
    code, _, err = nilm(f"train rapc-dense --data {refit} --train 3 --out {tmp_path}/run {flags.format(traces)}")
    assert (code, err.count("\n")) == (1, 1) and message in err and not list(tmp_path.iterdir())


def test_fine_tuning_keeps_the_appliances_that_the_table_lacks(run, own_table):
    planned = plan(replace(own_table, fine_tune=run.path))
    assert planned.task.scaling.thresholds_w == {"fridge": 50, "tumble_dryer": 50, "toaster": 300, "car_charger": 200}
    assert planned.only_simulated == ["car_charger"] and tracebase.CREDIT in planned.notes
    assert planned.pretrained.variables(planned.task, planned.members)["appliance_index"].tolist() == [[0, 1, 2, -1]]
    assert planned.without_samples().with_samples().identity() == planned.identity()
    named = plan(replace(own_table, fine_tune=run.path, appliances=("toaster", "fridge")))
    assert named.task.scaling.thresholds_w == {"toaster": 300, "fridge": 50} and named.only_simulated == []


@pytest.mark.parametrize("fine_tunes", [False, True])
def test_an_earlier_releases_run_keeps_its_appliances_and_its_threshold(run, own_table, fine_tunes, monkeypatch):
    command = replace(own_table, fine_tune=run.path if fine_tunes else None)
    old = plan(replace(command, appliances=("fridge", "tumble_dryer"), thresholds={"tumble_dryer": 20}))
    with monkeypatch.context() as patch:
        patch.setattr(run_metadata, "FORMAT", 4)
        with run_folder.claim(command.out, training._initial_metadata(old, command.out)):
            pass
    (resumed,) = earlier.as_begun([plan(command)], lambda _: command.out)
    assert resumed.task.scaling.thresholds_w == {"fridge": 50, "tumble_dryer": appliances.DEFAULT_THRESHOLD_W}
    assert "An earlier release began" in resumed.resuming_notes[0]
    run_folder.check_same(command.out, resumed.identity())


@pytest.mark.parametrize("name", ["dense-ukdale", "dense-redd", "dense-refit"])
def test_a_benchmarks_row_with_traces_runs_only_when_it_has_them(name, refit, traces):
    def narrowed(**flags):
        return narrow(experiments.Table(name=name, data=refit, **flags))

    assert [job.config.traces for job in jobs_of(narrowed(traces=traces))] == [(), (traces,), (traces,), ()]
    assert len(narrowed().preset.rows) == 3 and "no row with plug traces" in " ".join(narrowed().departures)
    labels = [narrowed(traces=traces, models=row).preset.rows for row in ("own-houses", "with-traces", "all-data")]
    assert [row.label for (row,) in labels] == [
        "RAPC-Dense",
        "RAPC-Dense, with plug traces",
        "RAPC-Dense, all three data sets",
    ]
    with pytest.raises(experiments.InputError, match="needs plug traces"):
        narrowed(models="with-traces")


def test_the_shipped_weights_carry_their_credits():
    text = " ".join((shipped.FOLDER / "CREDITS.txt").read_text().split())
    assert tracebase.CREDIT in text and eco.CREDIT in text and "REFIT" in text and "UK-DALE" in text
