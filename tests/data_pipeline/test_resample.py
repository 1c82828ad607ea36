import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from data_pipeline.resample import Grid, resample_rows

readings = st.lists(st.tuples(st.integers(0, 1500), st.integers(1, 9000)), min_size=1, max_size=60)


def rows(seconds, aggregate_w, plug_w=None):
    plugs_w = {"kettle": np.array(plug_w or [0] * len(seconds), float)}
    return resample_rows("h", 8, np.array(seconds) * 1000, np.array(aggregate_w, float), plugs_w, 4000)


@given(readings, st.sampled_from([3.5, 6, 8, 30]))
def test_agrees_with_pandas_on_unsorted_and_repeated_times(pairs, period_s):
    seconds, watts = np.array(pairs).T
    series = pd.Series(watts, pd.to_datetime(seconds * 1000, unit="ms")).sort_index()
    means = series.resample(f"{int(period_s * 1000)}ms", origin="epoch").mean()
    silence_s = means.isna().groupby(means.notna().cumsum()).transform("sum") * period_s
    expected = means.ffill()[means.notna() | (silence_s < 180)]

    channel = Grid(seconds * 1000, period_s).mean(watts)

    np.testing.assert_array_equal(channel.bins * period_s * 1000, expected.index.as_unit("ms").astype(int))
    np.testing.assert_allclose(channel.watts, expected, rtol=1e-6)


def test_a_short_silence_is_held_and_a_long_one_is_a_gap():
    assert rows([0, 184], [100, 200]).aggregate_w.tolist() == [100] * 23 + [200]
    assert rows([0, 192], [100, 200]).segments.tolist() == [[0, 1], [1, 2]]


def test_invalid_readings_end_a_segment():
    found = rows(range(0, 72, 8), [5, 0, 6, -1, 7, np.nan, 8, 9, 10], [0, 0, 0, 0, 0, 0, 0, 32767, 0])
    assert found.aggregate_w.tolist() == [5, 6, 7, 8, 10]
    assert len(found.segments) == 5


def test_two_frozen_hours_are_an_outage_but_one_is_not():
    for repeats, kept in [(450, 452), (901, 3)]:
        watts = [90, *[155] * repeats, 80]
        assert len(rows(range(0, 8 * len(watts), 8), watts)) == kept


def test_stray_timestamps_allocate_no_grid():
    assert len(rows([0, 1_420_000_000, 4_070_000_000], [1, 2, 3])) == 3


def test_no_readings_give_an_empty_recording():
    empty = resample_rows("h", 8, np.zeros(0, np.int64), np.zeros(0), {}, 4000)
    assert len(empty) == len(empty.segments) == 0
