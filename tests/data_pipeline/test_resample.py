import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from data_pipeline.gap_filler import GapFiller
from data_pipeline.hold import Channel, ZeroOrderHold
from data_pipeline.reading_filter import ReadingFilter
from data_pipeline.resample import resample, resample_as_published, resample_rows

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

    (channel,) = resample_as_published(seconds * 1000, [watts], period_s, mains=False)

    np.testing.assert_array_equal(channel.bins * period_s * 1000, expected.index.as_unit("ms").astype(int))
    np.testing.assert_allclose(channel.watts, expected, rtol=1e-6)


def test_a_short_silence_is_held_and_a_long_one_is_a_gap():
    assert rows([0, 184], [100, 200]).aggregate_w.tolist() == [100] * 23 + [200]
    assert rows([0, 192], [100, 200]).segments.tolist() == [[0, 1], [1, 2]]


def test_invalid_readings_end_a_segment():
    found = rows(range(0, 72, 8), [5, 0, 6, -1, 7, np.nan, 8, 9, 10], [0, 0, 0, 0, 0, 0, 0, 32767, 0])
    assert found.aggregate_w.tolist() == [5, 6, 7, 8, 10]
    assert len(found.segments) == 5


def test_a_value_is_an_outage_once_it_has_been_frozen_for_two_hours():
    for repeats, kept in [(450, 452), (901, 903), (2000, 903)]:
        watts = [90, *[155] * repeats, 80]
        assert len(rows(range(0, 8 * len(watts), 8), watts)) == kept


def test_stray_timestamps_allocate_no_grid():
    assert len(rows([0, 1_420_000_000, 4_070_000_000], [1, 2, 3])) == 3


def test_no_readings_give_an_empty_recording():
    empty = resample_rows("h", 8, np.zeros(0, np.int64), np.zeros(0), {}, 4000)
    assert len(empty) == len(empty.segments) == 0


def held(seconds, watts, hold_s=None):
    (channel,) = resample(np.array(seconds) * 1000, [np.array(watts, np.float32)], 10, hold_s)
    return dict(zip(channel.bins.tolist(), channel.watts.tolist(), strict=True))


def test_readings_are_weighted_by_how_long_they_held():
    assert held([0, 8, 25], [100, 600, 200]) == {0: 200, 1: 600, 2: 400, 3: 200}
    assert held([0, 10, 400], [1, 2, 3]) == {0: 1, 1: 2, 40: 3}
    assert held([0, 10, 30], [1, np.nan, 3]) == {0: 1, 3: 3}
    assert held([0, 0, 0, 5], [10, 20, 60, 100]) == {0: 65, 1: 100}
    assert held([0, 5000], [7, 3], hold_s=600) == dict.fromkeys(range(60), 7) | {500: 3}


def counted_by_the_second(seconds, watts, hold_s):
    """The mean of each column in bins of 10 s, from a table with a row for every second."""
    means = pd.DataFrame(watts.T).groupby(seconds).agg(lambda values: values.mean(skipna=False))
    each = np.full((seconds[-1] + 20, len(watts)), np.nan)
    for (start, values), step in zip(means.iterrows(), [*np.diff(means.index), None], strict=True):
        if step is None:
            length = 10
        elif hold_s:
            length = min(step, hold_s)
        else:
            length = step if step < 190 else 10
        each[start : start + length] = values
    bins = pd.DataFrame(each).groupby(np.arange(len(each)) // 10)
    return bins.mean().where(bins.count() >= 5).dropna(how="all")


@given(
    st.lists(st.sampled_from([0, 1, 3, 10, 27, 200, 900]), min_size=1, max_size=40),
    st.sampled_from([None, 600]),
    st.data(),
)
def test_columns_fed_in_any_pieces_equal_a_count_by_the_second(steps, hold_s, data):
    seconds = np.cumsum(steps)
    watts = np.arange(2.0 * len(steps)).reshape(2, -1) ** 2
    watts.flat[data.draw(st.lists(st.integers(0, watts.size - 1), max_size=6))] = np.nan
    cuts = sorted(data.draw(st.lists(st.integers(0, len(steps)), max_size=5)))
    expected = counted_by_the_second(seconds, watts, hold_s)

    hold = ZeroOrderHold(10, hold_s)
    pieces = zip(np.split(seconds * 1000, cuts), np.split(watts, cuts, axis=1), strict=True)
    parts = [hold.feed(*piece, last=number == len(cuts)) for number, piece in enumerate(pieces)]

    assert np.concatenate([part.bins for part in parts]).tolist() == expected.index.tolist()
    np.testing.assert_allclose(np.concatenate([part.watts for part in parts], axis=1).T, expected, rtol=1e-6)


def test_a_long_series_keeps_its_energy_across_pieces():
    rng = np.random.default_rng(0)
    seconds = np.r_[0, np.cumsum(rng.integers(1, 20, 100_000))]
    seconds[-1] += -seconds[-1] % 10
    watts = rng.uniform(1, 3000, len(seconds)).astype(np.float32)
    (channel,) = resample(seconds * 1000, [watts], 10)
    assert channel.bins.tolist() == list(range(seconds[-1] // 10 + 1))
    np.testing.assert_allclose(10 * channel.watts[:-1].sum(dtype=float), np.diff(seconds) @ watts[:-1], rtol=1e-8)


@given(st.integers(0, 4))
def test_gaps_of_up_to_an_hour_are_filled_in_any_pieces(cut):
    bins, fill_gaps = np.array([0, 1, 4, 8]), GapFiller(1800)
    (first, early), (second, late) = (fill_gaps(Channel(part, 10.0 + part)) for part in np.split(bins, [cut]))
    assert [*first.bins, *second.bins] == [0, 1, 2, 3, 4, 8] and [*early, *late] == [1, 1, 0, 0, 1, 1]
    assert [*first.watts, *second.watts] == [10, 11, 11, 11, 14, 18]


@given(st.integers(0, 8))
def test_export_outages_and_a_stuck_logger_are_blanked_and_counted_in_any_pieces(cut):
    time_ms, watts = np.arange(8) * 3_000_000, np.array([-5, 0, 2e5, 70, 70, 70, 70, 71])
    reading_filter = ReadingFilter()
    kept_w = np.r_[reading_filter(time_ms[:cut], watts[:cut]), reading_filter(time_ms[cut:], watts[cut:])]
    assert np.isnan(kept_w).tolist() == [1, 1, 1, 0, 0, 0, 1, 0]
    assert [note[:9] for note in reading_filter.notes()] == ["1 reading"] * 4


def test_the_same_value_after_a_long_silence_is_not_frozen():
    assert ReadingFilter()(np.array([0, 8, 90_000]) * 1000, np.full(3, 70.0)).tolist() == [70, 70, 70]
