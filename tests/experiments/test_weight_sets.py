"""`nilm weights`: which houses train, what is refused, and what a second call reuses."""

import numpy as np
import pandas as pd
import pytest

import experiments
from data_pipeline.appliances import SIMULATED_APPLIANCES
from data_pipeline.sources import layouts
from experiments.assessment import calibration, simulated
from experiments.engine import checkpoints
from experiments.inference import shipped
from experiments.runs import fitting, scoring, training, weight_sets
from experiments.runs.weight_sets import SetHouses
from experiments.storage.table_files import read_csv
from tests.making import lighten, recording

TINY = "--sets 60s --set epochs=1 steps_per_epoch=1 batch_size=2 width=2 augmentation=gentle"


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    return layouts.write(tmp_path_factory.mktemp("tables"), "table", (4, 5), days=0.2)


def test_a_set_is_trained_calibrated_and_assessed_and_other_tables_reuse_its_run(
    nilm, refit, tables, tmp_path, monkeypatch
):
    lighten(monkeypatch)
    monkeypatch.setattr(training, "dead_output_notes", lambda *_: [])
    monkeypatch.setattr(scoring, "run_page", lambda _: experiments.Page("Run", [], []))
    monkeypatch.setattr(simulated, "DAYS", 1)
    code, printed, err = nilm(f"weights --data {refit} --val 9 20 --out {tmp_path} {TINY}")
    assert code == 0, err
    run = experiments.Run(tmp_path / "runs" / "60s")
    assert run.metadata.training_houses == ["refit/1", "refit/2", "refit/3"] and run.metadata.fridges == "all"
    assert run.metadata.identity.appliances == list(SIMULATED_APPLIANCES) and run.history["val_loss"].notna().all()
    assert "validation houses, which calibrated its ranges" in printed and "60s in simulated homes" in printed

    arrays, _ = checkpoints.load(tmp_path / "60s")
    assert {array.dtype for array in arrays.values()} == {np.dtype(np.float16)}
    model = shipped.open_model(tmp_path, period_s=60)
    houses = SetHouses.find(experiments.Weights(data=refit, val=("9", "20"), out=tmp_path))
    assert model.range_scale == calibration.range_scale(model, houses.read_val(60)) > 0
    # The run scores the same houses by itself, and the baseline does not depend on the weights' precision.
    scores = read_csv(tmp_path / "assessment" / "60s.csv")
    ours, runs = (
        rows.query("model == 'always-off' and appliance == 'fridge' and metric == 'mae'")["value"].item()
        for rows in (scores, run.metrics)
    )
    assert ours == pytest.approx(runs)

    monkeypatch.setattr(fitting, "fit_model", lambda *_: pytest.fail("The run was trained again."))
    flags = f"--data {refit} {tables} --val 9 home4 --leave-out 20 home5 --out {tmp_path} {TINY}"
    code, printed, err = nilm(f"weights {flags}")
    assert code == 0, err
    scores = read_csv(tmp_path / "assessment" / "60s.csv")
    assert set(scores["houses"]) == {"refit/20", "home5", "simulated"}
    assert "houses left out" in printed and "always-off" in (tmp_path / "assessment" / "60s.md").read_text()
    assert shipped.open_model(tmp_path, period_s=60).range_scale != model.range_scale


def test_each_set_has_its_own_settings_which_the_users_override(refit, tmp_path, monkeypatch):
    assert list(weight_sets.SETTINGS) == list(shipped.SETS)
    monkeypatch.setitem(weight_sets.SETTINGS, "10s-causal", {"epochs": 7, "batch_size": 5})
    config = experiments.Weights(data=refit, traces="plugs", out=tmp_path, settings={"epochs": 2})
    command = weight_sets.train_config(config, "10s-causal", SetHouses.find(config))
    assert command.settings == {"epochs": 2, "batch_size": 5, "look_ahead_s": 60}
    assert (command.period_s, command.traces) == (10, config.traces)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("{tables} --val home4", "Name home5 in --val or --leave-out"),
        ("{redd}", "takes the folders of REFIT and UK-DALE"),
        ("{bare} --leave-out bare", "table/bare in --leave-out meters none of fridge"),
        ("--val 9 --leave-out refit/9", "refit/9 is in both"),
        ("--val 1 2 3 --leave-out 9 20", "No house is left to train on"),
        ("--leave-out 20:2001-01-01..2001-01-02", "has no data in"),
    ],
)
def test_bad_houses_are_refused_before_any_training(nilm, refit, tables, tmp_path, flags, message):
    if "redd" in flags:
        layouts.write(tmp_path / "redd", "redd-segments", [2], days=0.01)
    pd.read_csv(tables / "home4.csv")[["timestamp", "aggregate"]].to_csv(tmp_path / "bare.csv", index=False)
    flags = flags.format(tables=tables, redd=tmp_path / "redd", bare=tmp_path / "bare.csv")
    code, _, err = nilm(f"weights --data {refit} {flags} --out {tmp_path / 'out'} {TINY}")
    assert code == 1 and message in err and not (tmp_path / "out").exists()


def test_a_table_of_a_training_house_is_warned_of_before_training(nilm, refit, tmp_path, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(weight_sets, "train_set", stop)
    copy = pd.read_csv(refit / "CLEAN_House2.csv")[["Time", "Aggregate", "Appliance1"]]
    copy.rename(columns={"Appliance1": "fridge"}).to_csv(tmp_path / "copy.csv", index=False)
    _, _, err = nilm(f"weights --data {refit} {tmp_path / 'copy.csv'} --leave-out copy --out {tmp_path / 'out'} {TINY}")
    assert "in the training split too, under another name" in err


def test_a_long_house_gives_evenly_spread_weeks():
    daily = recording(np.arange(27), period_s=86_400)
    assert daily.spread_weeks(3).aggregate_w.tolist() == [*range(7), *range(10, 17), *range(20, 27)]
    assert daily.spread_weeks(4) is daily
