"""The assessment of a set of weights, against values that were worked by hand."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from data_pipeline.appliances import SIMULATED_APPLIANCES, default_threshold_w
from data_pipeline.progress import silent
from experiments.assessment import calibration, foreign_loads, scores, sheets, simulated
from experiments.assessment.accuracy import accuracy, as_means
from experiments.assessment.energy import energy
from experiments.assessment.estimates import Estimated
from experiments.assessment.robustness import is_tolerated, robustness
from experiments.assessment.totals import totals
from experiments.inference import adaptation
from tests.making import recording

THRESHOLDS_W = {name: default_threshold_w(name) for name in SIMULATED_APPLIANCES}
HOUR_S, DAY_S = 3600, 86_400


def estimated(truth, *columns_w, doubt_w=0, range_scale=None):
    watts = np.column_stack(columns_w).astype(np.float32)
    return Estimated(truth, watts, np.full_like(watts, doubt_w), range_scale)


def values(rows):
    return rows.set_index(["appliance", "metric"])["value"]


def model_of_shares(period_s, only_simulated=(), **shares):
    """A stand-in for a model, which gives each appliance a fixed share of the aggregate and has no doubt."""

    def estimates(home):
        watts = np.outer(home.aggregate_w, [shares.get(name, 0) for name in home.appliances])[None]
        yield np.arange(len(home)), {"appliances": watts, "doubt": 0 * watts}

    scaling = SimpleNamespace(thresholds_w=THRESHOLDS_W, appliances=SIMULATED_APPLIANCES, period_s=period_s)
    task = SimpleNamespace(scaling=scaling)
    return SimpleNamespace(estimates=estimates, task=task, range_scale=1.0, only_simulated=only_simulated)


def steady_home(days, house="refit/9", period_s=60, **plugs_w):
    ones = np.ones(round(days * DAY_S / period_s))
    plugs_w = {name: watts * ones for name, watts in plugs_w.items()}
    return recording(np.arange(len(ones)), 1000 * ones, house, period_s, **plugs_w).with_appliances(THRESHOLDS_W)


def test_accuracy_pools_known_samples_and_its_mean_is_over_the_papers_appliances():
    first = recording([0, 1], fridge=[100, 0], kettle=[np.nan] * 2, tumble_dryer=[1000, 0])
    second = recording([0, 1], fridge=[np.nan, 100], kettle=[2000, 0], tumble_dryer=[0, 0])
    homes = [estimated(first, [70, 60], [9, 9], [0, 0]), estimated(second, [500, 100], [2100, 0], [0, 0])]
    scored = values(accuracy(homes, THRESHOLDS_W))
    assert scored[:, "mae"].to_dict() == {"fridge": 30, "kettle": 50, "tumble_dryer": 250, "mean": 40}
    assert scored[:, "f1"].to_dict() == pytest.approx({"fridge": 0.8, "kettle": 1, "tumble_dryer": 0, "mean": 0.9})


def test_fast_estimates_become_means_over_the_slow_samples_that_they_cover():
    fast = estimated(recording(np.arange(12), period_s=10), [0, 0, 0, 0, 0, 600, *[30] * 6])
    means = as_means(fast, recording([0, 1, 5], period_s=60))
    assert means.appliance_w[:, 0].tolist() == [100, 30] and means.truth.time_ms.tolist() == [0, 60_000]


def test_totals_leave_out_standby_and_unknown_samples():
    truth = recording(np.arange(4), period_s=HOUR_S, dishwasher=[2, 1002, np.nan, 2])
    home = estimated(truth, [0, 800, 5000, 100], doubt_w=10)
    expected = {"days": 3 / 24, "true_kwh": 1, "standby_kwh": 0.006, "kwh": 0.9, "doubt_kwh": 0.03}
    assert totals(home, THRESHOLDS_W).iloc[0].drop("appliance").to_dict() == pytest.approx(expected)
    assert totals(home, THRESHOLDS_W, max_days=0.1)["kwh"].tolist() == pytest.approx([0.8, 0.1])


@pytest.mark.parametrize(("range_scale", "high_kwh", "in_range"), [(1, 2.65, 0), (3, 3.15, 1), (None, np.nan, np.nan)])
def test_energy_is_judged_against_its_range(range_scale, high_kwh, in_range):
    # The estimate is 2.4 kWh in a day, so the spread is 0.24 + 0.01 kWh.
    home = estimated(recording([0], period_s=DAY_S, fridge=[125]), [100], range_scale=range_scale)
    fridge = values(energy([home], THRESHOLDS_W))["fridge"]
    judged = fridge[["true_kwh", "kwh", "error_percent", "high_kwh", "in_range"]].tolist()
    assert judged == pytest.approx([3, 2.4, -20, high_kwh, in_range], nan_ok=True)


def test_calibration_takes_a_total_a_month_and_none_of_an_appliance_that_was_only_simulated():
    model = model_of_shares(DAY_S, only_simulated=["car_charger"], fridge=0.1)
    home = steady_home(60, period_s=DAY_S, fridge=100, car_charger=900)
    home.appliance_w[30:, 0] = 125
    # The second month is 18 kWh short, and its spread is 7.2 + 0.3 kWh.
    assert calibration.range_scale(model, [home]) == pytest.approx(2.4)
    assert calibration.range_scale(model, [steady_home(1, car_charger=900)]) is None
    assert calibration.range_scale(model, []) is None


def test_the_foreign_loads_have_their_stated_power():
    time_s = np.arange(5 * DAY_S) + 0.5
    loads_w = [load(time_s) for load in foreign_loads.FOREIGN_LOADS.values()]
    assert [watts.mean() for watts in loads_w] == pytest.approx([760, 3250 * 45 / 120, 600, 500, 825], rel=1e-3)
    assert loads_w[3].std() == pytest.approx(100, rel=0.01)


def test_an_appliance_may_move_by_15_percent_or_a_tenth_of_a_kwh():
    before, change = pd.Series([2, 2, 0.1, 0.1]), pd.Series([-0.29, 0.31, 0.09, -0.11])
    assert is_tolerated(before, change).tolist() == [True, False, True, False]


def test_robustness_gives_each_appliances_change_and_exempts_the_large_loads():
    model = model_of_shares(60, fridge=0.1, kettle=0.001, heating_cooling=0.5)
    rows = robustness(model, steady_home(7, fridge=100))
    assert values(rows[rows["load"] == "none"])["fridge", "kwh_per_day"] == pytest.approx(2.4)
    nightly = values(rows[rows["load"] == "nightly 2.2 kW"])
    assert nightly["fridge", "change_kwh_per_day"] == pytest.approx(1.98)
    assert (nightly["fridge", "tolerated"], nightly["kettle", "tolerated"]) == (0, 1)
    assert ("heating_cooling", "tolerated") not in nightly


def test_a_table_is_scored_alone_and_a_data_sets_houses_together():
    homes = [recording([0], house=house) for house in ("refit/8", "table/a", "ukdale/1", "refit/9", "table/b")]
    assert scores.pools(homes) == {"refit/8 refit/9": [0, 3], "a": [1], "ukdale/1": [2], "b": [4]}


def test_every_appliance_is_in_some_simulated_homes_and_all_but_the_fridge_are_lacked_by_others():
    homes = simulated.EUROPEAN_HOMES + simulated.AMERICAN_HOMES
    lacking = [sum(name in absent for absent in homes) for name in SIMULATED_APPLIANCES]
    assert lacking[0] == 0 and min(lacking[1:]) >= 2 and max(lacking) <= len(homes) - 3


@pytest.mark.parametrize(("name", "adapts"), [("10s", True), ("10s-causal", False)])
def test_long_houses_are_adapted_to_by_the_sets_that_see_ahead(name, adapts, monkeypatch):
    model = model_of_shares(10, fridge=0.08, car_charger=0.01)
    monkeypatch.setattr(simulated, "DAYS", 1)
    monkeypatch.setattr(adaptation, "MIN_DAYS", 7)
    monkeypatch.setattr(adaptation, "adapt", lambda *_, progress: model_of_shares(10, fridge=0.1))

    def read_homes(period_s):
        long = steady_home(7, "table/long", period_s, fridge=100)
        return [long, replace(long.rows(slice(60)), house="refit/9")]

    rows = scores.assess(name, model, read_homes, silent)
    accuracy_sheet, _, lacked_sheet, robustness_sheet, _ = sheets.sheets(name, "some homes", rows)
    adapted = [["long", "adapted", "0.0 / 1.00"], ["long", "adapted, 60 s means", "0.0 / 1.00"]]
    assert [row[:3] for row in accuracy_sheet.rows] == [
        ["long", "as trained", "20.0 / 1.00"],
        ["long", "as trained, 60 s means", "20.0 / 1.00"],
        *(adapted if adapts else []),
        ["long", "always-off", "100.0 / 0.00"],
        ["refit/9", "as trained", "20.0 / 1.00"],
        ["refit/9", "as trained, 60 s means", "20.0 / 1.00"],
        ["refit/9", "always-off", "100.0 / 0.00"],
    ]
    assert lacked_sheet.rows[0] == ["long", "as trained", "0.24", "0.00"]
    assert set(robustness_sheet.cells["houses"]) == {"long"}
    assert robustness_sheet.cells["fridge"].iloc[[0, -1]].tolist() == ["1.92", "!+1.58"]
