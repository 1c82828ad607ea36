import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_pipeline.activations import RULES, ActivationFinder
from data_pipeline.appliances import LARGE_THRESHOLDS_W, SIMULATED_APPLIANCES, THRESHOLDS_W


def activations(name, seconds, watts, period_s, cuts=()):
    finder = ActivationFinder(name, (THRESHOLDS_W | LARGE_THRESHOLDS_W)[name], period_s)
    for rows in np.split(np.arange(len(watts)), cuts):
        finder.add(np.array(seconds)[rows] * 1000, np.array(watts, np.float32)[rows])
    return finder.activations()


def test_a_weak_kettle_counts_and_a_flicker_does_not_end_it():
    seconds = [0, 10, 20, 30, 40, 200, 900, 910]
    found = activations("kettle", seconds, [1800, 1800, 0, np.nan, 3600, 1800, 1800, 1980], 10)
    assert (found[["start_ms", "end_ms"]] // 1000).to_numpy().tolist() == [[0, 50], [900, 920]]
    assert found["kwh"].tolist() == pytest.approx([0.02, 0.0105])


@pytest.mark.parametrize(("name", "starts_s"), [("fridge", [1000]), ("lamp", [0, 1000])])
def test_a_scrap_of_a_known_appliance_is_no_activation(name, starts_s):
    """At 90 W, 190 s are 4.75 Wh and 210 s are 5.25 Wh."""
    seconds = np.r_[0:190:10, 1000:1210:10]
    finder = ActivationFinder(name, 50, 10)
    finder.add(seconds * 1000, np.full(len(seconds), 90.0))
    assert (finder.activations()["start_ms"] // 1000).tolist() == starts_s


@pytest.mark.parametrize("name", ["washing_machine", "dishwasher"])
def test_half_an_hour_of_a_few_watts_is_no_programme(name):
    """At 21 W, 30 minutes are 0.0105 kWh."""
    assert activations(name, np.arange(0, 1800, 10), [21] * 180, 10).empty
    assert activations(name, np.arange(0, 1800, 10), [2000] * 180, 10)["kwh"].tolist() == pytest.approx([1])


@given(
    st.sampled_from(SIMULATED_APPLIANCES),
    st.lists(
        st.tuples(st.sampled_from([0, 211, 2411]), st.sampled_from([1, 2, 10, 11, 30, 50, 51, 100, 101, 300, 301])),
        min_size=1,
        max_size=12,
    ),
    st.lists(st.integers(0, 1500), max_size=4).map(sorted),
)
def test_activations_in_any_pieces_are_those_of_a_plain_loop(name, stretches, cuts):
    watts, rule = np.repeat(*np.transpose(stretches)), RULES[name]
    joined = []
    for start_s in 6 * np.flatnonzero(watts):
        if joined and start_s - joined[-1][1] <= rule.max_pause_s:
            joined[-1][1] = start_s + 6
        else:
            joined.append([start_s, start_s + 6])
    uses = [(start, end, watts[start // 6 : end // 6].sum() / 600) for start, end in joined]
    expected = [(start, end, wh) for start, end, wh in uses if end - start >= rule.min_length_s and wh >= rule.min_wh]
    found = activations(name, 6 * np.arange(len(watts)), watts, 6, cuts)
    np.testing.assert_allclose(found.to_numpy() * [1e-3, 1e-3, 1e3], np.reshape(expected, (-1, 3)))
