from dataclasses import replace

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from experiments.evaluation import formulas, metrics, statistics
from experiments.storage.predictions import Predictions

THRESHOLDS_W = {"fridge": 50.0, "kettle": 2000.0}


def predictions(true_w, predicted_w, aggregate_w=5000.0, period_s=8):
    true_w = np.array(true_w, np.float32)
    times = pd.date_range("2015-01-01", periods=len(true_w), freq=f"{period_s}s", tz="UTC")
    samples = pd.DataFrame({"house": "h", "timestamp": times, "aggregate": aggregate_w})
    for column, (name, threshold_w) in enumerate(THRESHOLDS_W.items()):
        samples[f"{name}_true"], samples[f"{name}_on"] = true_w[:, column], true_w[:, column] >= threshold_w
    return Predictions(samples, {("m", 0): np.array(predicted_w, np.float32)}, THRESHOLDS_W, period_s)


def scores(found, model="m"):
    rows = metrics.score(found)
    return rows[rows["model"] == model].set_index(["appliance", "metric"])["value"]


def test_equations_21_to_28_by_hand():
    true_w = [[100, 0], [100, 2000], [0, 0], [0, 0]]
    found = predictions(true_w, [[80, 0], [40, 2400], [60, 0], [0, 0]], [200, 2350, 60, 50])
    ours, off = scores(found), scores(found, "always-off")
    fridge = {"mae": 35, "rmse": 1900**0.5, "sae": 0.1, "f1": 0.5, "accuracy": 0.5, "mre": (0.2 + 0.6 + 1) / 4}
    assert ours["fridge"].to_dict() == pytest.approx(fridge)
    assert (ours["mean", "mae"], ours["mean", "f1"]) == ((35 + 100) / 2, 0.75)
    assert ours["all"].to_dict() == pytest.approx({"target_sum_mae": 105, "over_ratio": 25, "violation_wh": 0.2})
    assert (off["mean", "mae"], off["mean", "f1"], off["mean", "sae"], off["all", "over_ratio"]) == (275, 0, 1, 0)


def test_the_formulas_give_the_same_scores_under_jit():
    true_w = np.float32([[[100, 0], [100, 0]], [[0, 0], [0, 0]]])
    predicted_w = np.float32([[[80, 0], [40, 2400]], [[60, 0], [0, 0]]])
    aggregate_w = np.float32([[200, 2350], [60, 50]])

    def summed(parts):
        return {name: part.sum(axis=(0, 1)) for name, part in parts.items()}

    @jax.jit
    def scores_in_jax(predicted_w, true_w, aggregate_w):
        appliance_parts = formulas.appliance_parts(predicted_w, true_w, predicted_w >= 50, true_w >= 50)
        joint_parts = formulas.joint_parts(predicted_w, true_w, true_w >= 0, aggregate_w, 8.0)
        return formulas.appliance_scores(summed(appliance_parts)), formulas.joint_scores(summed(joint_parts))

    each, joint = scores_in_jax(predicted_w, true_w, aggregate_w)
    np.testing.assert_allclose(each["mae"], [35, 600])
    np.testing.assert_allclose(each["f1"], [0.5, np.nan])
    np.testing.assert_allclose(each["accuracy"], [0.5, 0.75])
    assert jax.tree.map(float, joint) == pytest.approx({"target_sum_mae": 605, "over_ratio": 25, "violation_wh": 0.2})


def test_an_appliance_that_never_runs_has_no_f1_or_sae():
    found = predictions([[100, 0], [0, 0]], [[100, 0], [0, 2500]])
    ours = scores(found)
    assert ours["kettle"][["f1", "sae"]].isna().all() and ours["kettle", "mae"] == 1250 and ours["mean", "f1"] == 1
    assert ["kettle never runs" in note for note in metrics.undefined_notes(metrics.score(found))] == [True]


def test_an_unmetered_appliance_is_left_out_and_not_taken_as_zero():
    found = predictions([[100, np.nan], [0, np.nan]], [[90, 3000], [0, 3000]])
    ours = scores(found)
    assert ours["kettle"].isna().all() and ours["mean", "mae"] == ours["all", "target_sum_mae"] == 5
    assert "kettle is not metered" in metrics.undefined_notes(metrics.score(found))[0]


@given(st.lists(st.tuples(*[st.integers(0, 4000)] * 4), min_size=1, max_size=30))
def test_scores_agree_with_their_definitions_and_survive_a_file(rows):
    true_w, predicted_w = np.array(rows)[:, :2], np.array(rows)[:, 2:]
    found = predictions(true_w, predicted_w)
    ours = scores(Predictions.from_frame(found.to_frame(), "m", THRESHOLDS_W, 8))
    assert ours["mean", "mae"] == pytest.approx(np.abs(true_w - predicted_w).mean())
    assert ours["kettle", "mae"] <= ours["kettle", "rmse"] + 1e-9 and 0 <= ours["kettle", "mre"] <= 1
    on, claimed = true_w[:, 1] >= 2000, predicted_w[:, 1] >= 2000
    if (on & claimed).any():
        precision, recall = on[claimed].mean(), claimed[on].mean()
        assert ours["kettle", "f1"] == pytest.approx(2 * precision * recall / (precision + recall))


def daily_errors(errors_w):
    predicted_w = np.repeat(errors_w, 24)[:, None] * [1, 0]
    found = predictions(np.zeros_like(predicted_w), predicted_w, period_s=3600)
    return replace(found, watts=found.watts | {("worse", 0): (predicted_w + np.array([2, 0])).astype(np.float32)})


def test_the_bootstrap_resamples_whole_days_and_pairs_the_models():
    errors_w = np.random.default_rng(0).uniform(10, 90, 40).round()
    rows = statistics.bootstrap(daily_errors(errors_w)).set_index(["model", "appliance", "metric"])
    ours, worse = rows.loc["m", "fridge", "mae"], rows.loc["worse", "fridge", "mae"]
    expected = stats.bootstrap((errors_w,), np.mean, method="percentile", random_state=0).confidence_interval
    assert ours["value"] == pytest.approx(errors_w.mean())
    assert (ours["low"], ours["high"]) == pytest.approx(tuple(expected), abs=0.7)
    assert worse[["difference", "difference_low", "difference_high"]].tolist() == pytest.approx([2, 2, 2])


def test_too_few_days_give_no_interval():
    rows = statistics.bootstrap(daily_errors([10.0, 20.0, 30.0, 40.0]))
    assert rows[["low", "high", "difference_low"]].isna().all(axis=None) and rows["value"].iloc[0] == 25


def test_the_interval_across_houses_is_students():
    folds = pd.DataFrame({"house": list("aabbcc"), "value": [9, 11, 20, 20, 25, 35]})
    summary = statistics.across_houses(folds.assign(model="m", appliance="fridge", metric="mae")).iloc[0]
    reach = 4.3027 * 10 / 3**0.5
    assert summary[["value", "low", "high"]].tolist() == pytest.approx([20, 20 - reach, 20 + reach], abs=1e-3)
