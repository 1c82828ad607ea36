"""The base load against a plain loop, and on homes in which it is known."""

from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments.homes.base_load import DAY_SLOTS, MIN_SLOT_SAMPLES, QUANTILE, SLOT_S, BaseLoad, level_of_day_w

DAY = 8640
SECONDS = 10 * np.arange(3 * DAY)


def levels(seconds, watts, cuts=(), first_day_w=None):
    base_load = BaseLoad(first_day_w)
    pieces = [rows for rows in np.split(np.arange(len(watts)), cuts) if len(rows)]
    return np.concatenate([base_load.levels_w(seconds[rows] * 1000, np.float32(watts[rows])) for rows in pieces])


def plain_levels(seconds, watts, first_day_w):
    medians, result = [], []
    for _, samples in groupby(zip(seconds, watts, strict=True), lambda sample: sample[0] // SLOT_S):
        slot_w = [sample_w for _, sample_w in samples]
        day = sorted(medians[-DAY_SLOTS:])
        level_w = day[int(QUANTILE * (len(day) - 1))] if day else 0
        result += [first_day_w if first_day_w and len(day) < DAY_SLOTS else level_w] * len(slot_w)
        usable = sorted(sample_w for sample_w in slot_w if sample_w > 0)
        if len(usable) >= MIN_SLOT_SAMPLES:
            medians.append(usable[(len(usable) - 1) // 2])
    return result


def test_a_slot_gets_the_lowest_median_of_those_before_it():
    watts = np.array([90, 500, 100, 5, 110, 80, 70, 0, 0, 60, 0, 0, 0, 20, 30, 900])
    assert levels(60 * np.arange(16), watts).tolist() == [0] * 5 + [100] * 5 + [70] * 6
    assert level_of_day_w(60_000 * np.arange(16), np.float32(watts)) == 70
    assert level_of_day_w(np.array([0]), np.float32([50])) is None


@given(st.integers(0, 2**32), st.lists(st.integers(0, 3000), max_size=5).map(sorted), st.sampled_from([None, 77.0]))
def test_the_levels_in_any_pieces_are_those_of_a_plain_loop(seed, cuts, first_day_w):
    rng = np.random.default_rng(seed)
    seconds = np.cumsum(rng.choice([60, 240, 200_000], 3000, p=[0.95, 0.049, 0.001]))
    watts = rng.integers(1, 1000, 3000) * (rng.random(3000) > 0.1)
    assert levels(seconds, watts, cuts, first_day_w).tolist() == plain_levels(seconds, watts, first_day_w)


@pytest.mark.parametrize("seed", range(5))
def test_fridges_noise_dips_and_an_outage_leave_a_known_base_load_within_5_percent(seed):
    rng = np.random.default_rng(seed)
    fridges_w = sum(90 * (SECONDS / rng.uniform(1800, 5400) % 1 < 0.6) for _ in range(2))
    evenings_w = 700 * (SECONDS % 86_400 < 20_000)
    watts = 150 + fridges_w + evenings_w + rng.normal(0, 10, len(SECONDS))
    watts[rng.integers(len(watts), size=200)] = 3
    watts[9000:11_000] = 0
    watts[15_000:15_120] = 20
    first_day_w = level_of_day_w(SECONDS[:DAY] * 1000, np.float32(watts[:DAY]))
    np.testing.assert_allclose(levels(SECONDS, watts, first_day_w=first_day_w), 150, rtol=0.05)


def test_the_level_falls_within_an_hour_and_rises_within_a_day():
    found_w = levels(SECONDS, np.repeat([200, 100, 300], DAY))
    assert found_w[[DAY, DAY + 360, 2 * DAY + DAY // 2, -1]].tolist() == [200, 100, 100, 300]
