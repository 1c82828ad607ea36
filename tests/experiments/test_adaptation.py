from dataclasses import replace
from itertools import islice

import jax
import numpy as np
import pandas as pd
import pytest

import experiments
from data_pipeline.simulation.household import Household
from experiments.inference import adaptation, shipped
from experiments.inference.model import Model
from experiments.inference.pseudo_labels import pseudo_labelled
from tests.making import recording

MINUTES = np.arange(1000)
LACKED = ("dishwasher", "tumble_dryer", "car_charger", "electric_shower", "heating_cooling")


def kettle_labels(chances, present=("kettle",)):
    """Labels for a kettle that the model sees for three minutes in every hundred, with one of these chances each."""
    on = np.zeros((1000, 1), np.float32)
    for number, chance in enumerate(chances):
        on[100 * number + 50 : 100 * number + 53] = chance
    estimates = {"on": on, "appliances": np.float32(2000) * (on > 0.4)}
    labelled = pseudo_labelled(recording(MINUTES, period_s=60.0), estimates, {"kettle": 2000}, present)
    return labelled.appliance_w[:, 0].reshape(10, 100)


def test_sure_activations_become_labels_and_doubtful_ones_are_unknown():
    labels_w = kettle_labels([0.9, 0.9, 0.9, 0.6, 0.2, 0.05])
    np.testing.assert_array_equal(labels_w[:6, 51], [2000, 2000, 2000, np.nan, np.nan, 0])
    np.testing.assert_array_equal(labels_w[0, 47:56], [0, 0, 0, 2000, 2000, 2000, 0, 0, 0])
    np.testing.assert_array_equal(np.isnan(labels_w[3]).nonzero()[0], range(48, 55))


@pytest.mark.parametrize("chances", [[0.9, 0.9], [0.9] * 3 + [0.6] * 4])
def test_an_appliance_that_is_rare_or_mostly_in_doubt_teaches_nothing(chances):
    assert np.nanmax(kettle_labels(chances)) == 0


def test_an_appliance_that_the_user_lacks_is_off_throughout():
    assert (kettle_labels([0.9] * 10, present=("fridge",)) == 0).all()


@pytest.fixture(scope="module")
def home():
    """A fortnight of a simulated home that lacks five of the appliances, as each minute's mean watts."""
    days = list(islice(Household(0, 0, metered=("fridge", "kettle"), absent=LACKED).days(), 14))
    columns = {name: np.concatenate([day[name].reshape(-1, 60).mean(axis=1) for day in days]) for name in days[0]}
    return pd.DataFrame(columns, pd.date_range("2015-01-01", periods=14 * 1440, freq="min", tz="UTC")).dropna()


def test_adapting_helps_and_does_not_feed_on_false_alarms(home, optimised_xla):
    before, after = (experiments.disaggregate(home["aggregate"], adapt=adapt) for adapt in (False, True))
    assert "Adapted" in after.attrs["understood"] and "Adapted" not in before.attrs["understood"]
    mae_before_w, mae_after_w = ((found - home)[["fridge", "kettle"]].abs().mean().sum() for found in (before, after))
    assert mae_after_w < mae_before_w
    for name in LACKED:
        assert after.attrs["kwh"][name] / 14 < max(before.attrs["kwh"][name] / 14, 0.05), name


def test_saved_weights_repeat_the_estimates_and_serve_a_stream(nilm, home, tmp_path, monkeypatch):
    monkeypatch.setitem(adaptation.SETTINGS, "steps_per_epoch", 2)
    monkeypatch.setitem(adaptation.SETTINGS, "muon", False)
    monkeypatch.chdir(tmp_path)
    home["aggregate"].rename_axis("time").to_csv("meter.csv")
    for name, flags in {"saving": "--save-model mine", "again": "", "saved": "--model mine"}.items():
        code, _, err = nilm(f"disaggregate meter.csv --out {name}.parquet {flags}")
        assert code == 0, err
        pd.testing.assert_frame_equal(pd.read_parquet(f"{name}.parquet"), pd.read_parquet("saving.parquet"), atol=0)

    causal, unadapted = (shipped.open_model(path, 60, causal=True) for path in (tmp_path / "mine", None))
    assert causal.adapted and causal.range_scale >= unadapted.range_scale
    assert not jax.tree.all(jax.tree.map(np.array_equal, causal.variables, unadapted.variables))
    assert "is not empty" in nilm("disaggregate meter.csv --out out.csv --save-model mine")[2]
    with pytest.raises(experiments.InputError, match="has no set 10s"):
        shipped.open_model(tmp_path / "mine", 10)


def test_what_is_never_adapted(nilm, home, tmp_path, monkeypatch):
    monkeypatch.setattr(adaptation, "adapt", None)
    aggregate_w = home["aggregate"]
    replace(Model.load(shipped.FOLDER / "60s"), range_scale=None).save(tmp_path / "own")
    for table, flags in [
        (aggregate_w[:9999], {}),
        (aggregate_w, {"causal": True}),
        (aggregate_w, {"model": tmp_path / "own"}),
    ]:
        assert "Adapted" not in experiments.disaggregate(table, **flags).attrs["understood"]

    aggregate_w[:9999].rename_axis("time").to_csv(tmp_path / "meter.csv")
    code, _, err = nilm(f"disaggregate {tmp_path}/meter.csv --out {tmp_path}/out.csv --save-model {tmp_path}/mine")
    assert code == 1 and "needs 13 days" in err and not (tmp_path / "mine").exists()
