import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_pipeline.activations import ActivationFinder
from data_pipeline.appliances import THRESHOLDS_W
from data_pipeline.labels import label
from data_pipeline.recording import runs
from tests.making import recording


def activations(name, seconds, watts, period_s, cuts=()):
    finder = ActivationFinder(name, THRESHOLDS_W[name], period_s)
    for rows in np.split(np.arange(len(watts)), cuts):
        finder.add(np.array(seconds)[rows] * 1000, np.array(watts, np.float32)[rows])
    return finder.activations()


def test_a_weak_kettle_counts_and_a_flicker_does_not_end_it():
    seconds = [0, 10, 20, 30, 40, 200, 900, 910]
    found = activations("kettle", seconds, [1800, 1800, 0, np.nan, 3600, 1800, 1800, 1800], 10)
    assert (found[["start_ms", "end_ms"]] // 1000).to_numpy().tolist() == [[0, 50], [900, 920]]
    assert found["kwh"].tolist() == pytest.approx([0.02, 0.01])


@pytest.mark.parametrize(("name", "starts_s"), [("fridge", [1000]), ("lamp", [0, 1000])])
def test_a_scrap_of_a_known_appliance_is_no_activation(name, starts_s):
    """At 90 W, 190 s are 4.75 Wh and 210 s are 5.25 Wh."""
    seconds = np.r_[0:190:10, 1000:1210:10]
    finder = ActivationFinder(name, 50, 10)
    finder.add(seconds * 1000, np.full(len(seconds), 90.0))
    assert (finder.activations()["start_ms"] // 1000).tolist() == starts_s


@given(
    st.sampled_from(["washing_machine", "dishwasher"]),
    st.lists(
        st.tuples(st.sampled_from([0, 2400]), st.sampled_from([1, 26, 27, 150, 299, 300, 301])), min_size=1, max_size=12
    ),
    st.lists(st.integers(0, 1500), max_size=4).map(sorted),
)
def test_activations_in_any_pieces_are_the_runs_of_the_papers_labels(name, stretches, cuts):
    watts = np.repeat(*np.transpose(stretches))
    house = recording(range(len(watts)), house="ukdale/1", period_s=6, **{name: watts})
    expected = runs(label(house, THRESHOLDS_W, "cleaned").on[:, 0])
    found = activations(name, 6 * np.arange(len(watts)), watts, 6, cuts)
    assert (found[["start_ms", "end_ms"]] // 6000).to_numpy().tolist() == expected.tolist()
    assert found["kwh"].tolist() == pytest.approx([watts[start:stop].sum() * 6 / 3.6e6 for start, stop in expected])
