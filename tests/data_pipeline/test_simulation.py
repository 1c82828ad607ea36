from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_pipeline.simulation.catalogue import LOADS, programme
from data_pipeline.simulation.household import Household
from data_pipeline.simulation.meter import Meter
from data_pipeline.simulation.programme import Draws, chain, cycling, steady

# This draws 1,000 W for 15 s, nothing for 10 s, and 200 W for 5 s.
STEPS = chain(steady(15, 1000), steady(10, 0), steady(5, 200))
EDGES_S = np.arange(-10.0, 50, 10)


def kwh(use):
    return (use.seconds * use.watts).sum() / 3.6e6


def test_means_and_spot_readings_by_hand():
    assert STEPS.mean_w(EDGES_S).tolist() == [0, 1000, 500, 100, 0]
    assert STEPS.spot_w(EDGES_S).tolist() == [0, 1000, 1000, 0, 0, 0]
    assert Meter(10, reading_s=10, is_spot=True).sample(STEPS, EDGES_S).tolist() == [0, 1000, 1000, 0, 0]
    assert Meter(10, reading_s=5, is_spot=True).sample(STEPS, EDGES_S + 1).tolist() == [0, 1000, 500, 100, 0]


def test_programmes_add_up_and_are_cut_by_hand():
    both = STEPS + steady(20, 50)
    assert (both.seconds.tolist(), both.watts.tolist()) == ([15, 5, 5, 5], [1050, 50, 0, 200])
    assert STEPS.until(17).seconds.tolist() == [15, 2]
    pulses = cycling(Draws(0), 25, on=(4, 100), off=(6, 1), time_std=0)
    assert (pulses.seconds.tolist(), pulses.watts.tolist()) == ([4, 6, 4, 6, 4, 1], [100, 1] * 3)


def test_what_meters_do_by_hand():
    watts = np.array([100.0, 200, 600, 0, 30, 60])
    assert Meter(10, held_s=30).hold(watts).tolist() == [300] * 3 + [30] * 3
    assert Meter(10, held_s=30, holds_first=True).hold(watts).tolist() == [100] * 3 + [0] * 3
    assert Meter(10, rounding_w=100).read(watts, 0 * watts).tolist() == [100, 200, 600, 0, 0, 100]
    apparent = Meter(10, motor_var_per_w=1, base_var=100)
    assert apparent.read(np.array([400.0]), motor_w=np.array([200.0])).tolist() == [500]
    assert Meter(10, lag_samples=0.25).at_the_plug(np.array([0.0, 100, 100, 0])).tolist() == [0, 75, 100, 25]


@given(st.sampled_from(list(LOADS)), st.integers(0, 2**40), st.integers(0, 1000), st.booleans())
def test_any_use_is_physical_and_has_the_same_energy_at_any_period(kind, make, number, american):
    use = programme(kind, make, number, american)
    assert (use.seconds > 0).all() and (use.watts >= 0).all() and 0 < use.duration_s < 3 * 86_400
    assert LOADS[kind].uses_per_day or use.duration_s >= 86_400 * 0.9
    for period_s in (7.0, 60.0):
        watts = use.mean_w(np.arange(-3, use.duration_s + period_s, period_s))
        assert watts.sum() * period_s / 3.6e6 == pytest.approx(kwh(use))


@pytest.mark.parametrize(
    ("kind", "lowest_kwh", "highest_kwh"),
    [("washing_machine", 0.5, 1.1), ("dishwasher", 0.9, 1.5), ("kettle", 0.06, 0.13), ("fridge", 0.6, 1.4)],
)
def test_a_typical_european_use_takes_what_energy_labels_state(kind, lowest_kwh, highest_kwh):
    assert lowest_kwh < np.median([kwh(programme(kind, make, 0, False)) for make in range(60)]) < highest_kwh


def test_an_appliance_keeps_its_rating_and_120_v_sockets_limit_it():
    peaks_w = np.array([[programme("kettle", make, use, False).watts.max() for use in range(4)] for make in range(20)])
    assert (np.ptp(peaks_w, axis=1) < 0.07 * peaks_w[:, 0]).all() and np.ptp(peaks_w[:, 0]) > 800
    for kind in ("kettle", "dishwasher", "washing_machine", "iron"):
        assert max(programme(kind, make, 0, True).watts.max() for make in range(20)) < 1800


def test_a_household_has_what_it_is_told_to_and_repeats_itself():
    def week():
        home = Household(3, 0, metered=("kettle", "car_charger"), absent=LOADS)
        days = list(islice(home.days(), 7))
        return home, {name: np.concatenate([day[name] for day in days]) for name in days[0]}

    home, watts = week()
    rest_w = watts["aggregate"] - watts["kettle"] - watts["car_charger"]
    assert np.nanmax(np.abs(rest_w - home.base_load_w)) < 15
    assert watts["kettle"].max() > 1750 and watts["car_charger"].max() > 3300
    np.testing.assert_array_equal(watts["aggregate"], week()[1]["aggregate"])
