import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_pipeline import cache, scaling
from data_pipeline.appliances import THRESHOLDS_W
from data_pipeline.labels import label, smooth_states
from data_pipeline.sources import find_houses
from tests.making import recording


@given(st.text("01", min_size=1, max_size=40), st.integers(0, 5), st.integers(0, 5))
def test_settling_agrees_with_text_substitution(states, min_on, min_off):
    bridged = re.sub("(?<=1)0+(?=1)", lambda gap: "1" * len(gap[0]) if len(gap[0]) <= min_off else gap[0], states)
    expected = re.sub("1+", lambda run: run[0] if len(run[0]) >= min_on else "0" * len(run[0]), bridged)
    assert smooth_states(np.array(list(states)) == "1", min_on, min_off).tolist() == [
        state == "1" for state in expected
    ]


def test_ukdale_is_clipped_and_counts_seconds_where_redd_counts_rows():
    watts = [4, *[900] * 10, 4]
    ukdale = label(recording(range(12), house="ukdale/1", period_s=6, fridge=watts), THRESHOLDS_W, "cleaned")
    redd = label(recording(range(12), house="redd/1", period_s=6, fridge=watts), THRESHOLDS_W, "cleaned")
    assert (ukdale.recording.appliance_w[:2, 0].tolist(), ukdale.on.sum()) == ([0, 300], 10)
    assert (redd.recording.appliance_w[:2, 0].tolist(), redd.on.sum()) == ([0, 900], 0)


def test_redd_is_clipped_at_6000_w_and_its_washer_follows_the_released_code():
    watts = [*[7000] * 150, *[0] * 26, *[400] * 124, *[0] * 27, *[400] * 299]
    washer = label(recording(range(len(watts)), house="redd/1", washing_machine=watts), THRESHOLDS_W, "cleaned")
    assert washer.recording.appliance_w.max() == 6000
    assert washer.on[:, 0].tolist() == [True] * 300 + [False] * 326
    measured = scaling.measure([washer], THRESHOLDS_W)
    assert (measured.limit_w, measured.on_weight) == ([500], [1e-3])


def test_a_run_does_not_continue_across_a_gap():
    house = recording([*range(5), *range(100, 105)], house="ukdale/1", period_s=6, fridge=[90] * 10)
    assert not label(house, THRESHOLDS_W, "cleaned").on.any()


def test_scaling_leaves_unknown_samples_out():
    house = recording(range(4), [100, 300, 100, 300], fridge=[0, 100, np.nan, np.nan])
    measured = scaling.measure([label(house, THRESHOLDS_W, "raw")], THRESHOLDS_W)
    assert (measured.aggregate_mean_w, measured.aggregate_std_w) == (200, 100)
    assert (measured.std_w, measured.on_ratio) == ([50], [0.5])
    assert measured.residual_std_w == pytest.approx(np.std([100, 200, 100, 300]))


def test_always_off_on_redd_house_1_gives_the_two_published_rows_of_f1_zero(real_data):
    house = cache.load(find_houses([real_data / "redd"])[0]).with_appliances(["fridge", "microwave"])
    truth = label(house, THRESHOLDS_W, "cleaned")
    assert 1 - truth.on.mean(axis=0) == pytest.approx([0.754, 0.989], abs=5e-4)
    assert truth.recording.appliance_w.mean(axis=0, dtype=float) == pytest.approx([54.3, 14.0], abs=0.05)
