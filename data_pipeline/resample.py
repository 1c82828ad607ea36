"""Irregular readings to a regular grid.

Bin `n` of the grid is the period that begins `n` periods after the Unix epoch, wherever the readings start.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain

import numpy as np

from data_pipeline.growing import Growing
from data_pipeline.reading_filter import ReadingFilter
from data_pipeline.recording import Recording, pieces

MAX_SILENCE_S = 180


@dataclass(frozen=True)
class Channel:
    """Power on a grid: the numbers of the bins that it covers, and the mean in each, [bins] or [columns, bins]."""

    bins: np.ndarray
    watts: np.ndarray

    def at(self, bins: np.ndarray) -> np.ndarray:
        """One meter's power in other bins, which rise too. It is NaN where it has none."""
        if bins is self.bins:
            return self.watts
        watts = np.full(len(bins), np.nan, np.float32)
        if not len(self.bins) or not len(bins):
            return watts
        for rows in pieces(len(bins)):
            # Each piece is looked up among its neighbours alone, which fit in the cache.
            first, last = np.minimum(np.searchsorted(self.bins, bins[rows][[0, -1]]), len(self.bins) - 1)
            nearest = first + np.searchsorted(self.bins[first:last], bins[rows])
            np.copyto(watts[rows], self.watts[nearest], where=self.bins[nearest] == bins[rows])
        return watts

    def __add__(self, other: "Channel") -> "Channel":
        return Channel(self.bins, self.watts + other.at(self.bins))


def _merge_equal_times(time_ms: np.ndarray, watts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Replace the readings that share a time by their mean. `watts` is [columns, readings]."""
    is_first = np.r_[True, time_ms[1:] != time_ms[:-1]]
    if is_first.all():
        return time_ms, watts
    firsts, repeats = np.flatnonzero(is_first), np.flatnonzero(~is_first)
    # Most times have one reading, so only the others are summed.
    is_second = is_first[repeats - 1]
    group = np.cumsum(is_second) - 1
    shared = (repeats - np.arange(len(repeats)) - 1)[is_second]
    counts = np.bincount(group) + 1
    merged_w = watts.take(firsts, axis=1)
    for merged, column in zip(merged_w, watts, strict=True):
        merged[shared] = (merged[shared] + np.bincount(group, column[repeats])) / counts
    return time_ms[firsts], merged_w


def _time_weighted_means(start_ms: np.ndarray, end_ms: np.ndarray, watts: np.ndarray, period_ms: int) -> Channel:
    """The mean of each column in every bin that a reading touches, NaN where readings cover under half of it.

    Reading `i` holds from `start_ms[i]` to `end_ms[i]`, and `watts` is [columns, readings].
    """
    first_bin = start_ms // period_ms
    bin_counts = (end_ms - 1) // period_ms - first_bin + 1
    # From here on, an entry is the overlap of one reading with one bin. The columns share these.
    reading = np.repeat(np.arange(len(start_ms)), bin_counts)
    first_overlap = np.cumsum(bin_counts) - bin_counts
    bins = (first_bin - first_overlap)[reading] + np.arange(len(reading))
    overlap_w = watts.take(reading, axis=1)
    if (end_ms - start_ms).sum() == len(bins) * period_ms:
        # Every overlap is a whole bin, so there is nothing to average.
        return Channel(bins, overlap_w)

    bin_start_ms = bins * period_ms
    overlap_ms = np.minimum(end_ms[reading], bin_start_ms + period_ms) - np.maximum(start_ms[reading], bin_start_ms)
    opens_bin = np.r_[True, bins[1:] != bins[:-1]]
    sample = np.cumsum(opens_bin) - 1
    means_w = np.full((len(watts), sample[-1] + 1), np.nan, np.float32)
    for mean_w, column_w in zip(means_w, overlap_w, strict=True):
        known = ~np.isnan(column_w)
        covered_ms = np.bincount(sample, overlap_ms * known)
        energy = np.bincount(sample, overlap_ms * np.where(known, column_w, 0))
        np.divide(energy, covered_ms, out=mean_w, where=2 * covered_ms >= period_ms)
    return Channel(bins[opens_bin], means_w)


class ZeroOrderHold:
    """Each reading holds until the next, and a bin is the mean over the time that readings held in it.

    A bin is unknown unless they held for half of it. Before a silence of `MAX_SILENCE_S` or more, a reading holds for
    one period. With `hold_s`, for a logger that writes only on change, it holds for that long at most. Readings that
    share a time count as their mean. Feeding the readings in any pieces gives the same bins.
    """

    def __init__(self, period_s: float, hold_s: float | None = None) -> None:
        self._period_ms = round(period_s * 1000)
        self._hold_s = hold_s
        self._next_bin = np.iinfo(np.int64).min
        # The times and watts of the readings that may reach into a bin which is not complete yet.
        self._pending: tuple[np.ndarray, np.ndarray] | None = None

    def _end_ms(self, time_ms: np.ndarray) -> np.ndarray:
        """When each reading stops holding."""
        step_ms = np.diff(time_ms, append=time_ms[-1] + self._period_ms)
        if self._hold_s:
            step_ms[:-1] = np.minimum(step_ms[:-1], np.ceil(self._hold_s * 1000))
        else:
            step_ms[step_ms >= MAX_SILENCE_S * 1000 + self._period_ms] = self._period_ms
        return time_ms + step_ms

    def feed(self, time_ms: np.ndarray, watts: np.ndarray, last: bool = False) -> Channel:
        """The bins that these readings complete or, with `last`, all that are left.

        `time_ms` never falls. `watts` is [readings] or [columns, readings], and NaN where there is no reading. A bin
        in which every column is unknown is left out.
        """
        columns_w = np.atleast_2d(watts).astype(np.float32, copy=False)
        if self._pending:
            time_ms = np.concatenate([self._pending[0], time_ms])
            columns_w = np.concatenate([self._pending[1], columns_w], axis=1)
        if not len(time_ms):
            return Channel(np.zeros(0, np.int64), watts.astype(np.float32))

        start_ms, merged_w = _merge_equal_times(time_ms, columns_w)
        means = _time_weighted_means(start_ms, self._end_ms(start_ms), merged_w, self._period_ms)

        open_bin = time_ms[-1] // self._period_ms
        first, stop = np.searchsorted(means.bins, [self._next_bin, open_bin])
        complete = slice(first, None if last else stop)
        bins, means_w = means.bins[complete], means.watts[:, complete]
        self._next_bin = open_bin
        before_open_bin = max(int(np.searchsorted(time_ms, open_bin * self._period_ms)) - 1, 0)
        first_pending = np.searchsorted(time_ms, time_ms[before_open_bin])
        self._pending = time_ms[first_pending:], columns_w[:, first_pending:]

        known = ~np.isnan(means_w).all(axis=0)
        if not known.all():
            bins, means_w = bins[known], means_w[:, known]
        return Channel(bins, means_w if watts.ndim == 2 else means_w[0])


def _hold_all(hold: ZeroOrderHold, count: int, read: Callable[[slice], tuple[np.ndarray, np.ndarray]]) -> list[Channel]:
    """A channel for each column of `count` readings. `read(rows)` gives their times and watts, [columns, rows]."""
    bins = Growing(np.int64, expected=count)
    columns_w: list[Growing] = []
    for rows in pieces(count):
        piece = hold.feed(*read(rows), last=rows.stop >= count)
        columns_w = columns_w or [Growing(np.float32, expected=count) for _ in piece.watts]
        bins.extend(piece.bins)
        for column_w, piece_w in zip(columns_w, piece.watts, strict=True):
            column_w.extend(piece_w)
    shared_bins = bins.take()
    return [Channel(shared_bins, column_w.take()) for column_w in columns_w]


def resample(
    time_ms: np.ndarray, columns_w: Sequence[np.ndarray], period_s: float, hold_s: float | None = None
) -> list[Channel]:
    """All the readings of columns that share their times, through a `ZeroOrderHold`. The channels share their bins."""

    def read(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        return time_ms[rows], np.stack([column_w[rows] for column_w in columns_w])

    return _hold_all(ZeroOrderHold(period_s, hold_s), len(time_ms), read)


def to_recording(house: str, period_s: float, aggregate: Channel, plugs: Mapping[str, Channel]) -> Recording:
    """The bins in which the aggregate is known, with each plug beside it."""
    known = ~np.isnan(aggregate.watts)
    plugs_w = [plug.at(aggregate.bins) for plug in plugs.values()]
    appliance_w = np.empty((np.count_nonzero(known), len(plugs)), np.float32)
    filled = 0
    # A piece at a time, so that each row is still in the cache when its next column is written.
    for rows in pieces(len(known)):
        end = filled + int(np.count_nonzero(known[rows]))
        for column, plug_w in enumerate(plugs_w):
            appliance_w[filled:end, column] = plug_w[rows][known[rows]]
        filled = end
    time_ms = aggregate.bins[known]
    time_ms *= round(period_s * 1000)
    return Recording(house, period_s, time_ms, aggregate.watts[known], tuple(plugs), appliance_w)


def resample_as_published(
    time_ms: np.ndarray, columns_w: Sequence[np.ndarray], period_s: float, mains: bool
) -> list[Channel]:
    """The papers' protocol for the public data sets: a bin is the plain mean of its readings, and NaN if one is.

    That is what the hold gives once each time is moved to the start of its bin. It also fills short silences forward.
    The times may be in any order. With `mains`, the first column is a home's aggregate, and is filtered as one.
    """
    if (time_ms[1:] < time_ms[:-1]).any():
        order = np.argsort(time_ms, kind="stable")
        time_ms = time_ms[order]
        columns_w = [column_w[order] for column_w in columns_w]
    period_ms, reading_filter = round(period_s * 1000), ReadingFilter()

    def read(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        piece_w = np.stack([column_w[rows] for column_w in columns_w], dtype=np.float32)
        if mains:
            piece_w[0] = reading_filter(time_ms[rows], piece_w[0])
        return time_ms[rows] // period_ms * period_ms, piece_w

    return _hold_all(ZeroOrderHold(period_s), len(time_ms), read)


def resample_rows(
    house: str,
    period_s: float,
    time_ms: np.ndarray,
    aggregate_w: np.ndarray,
    plugs_w: Mapping[str, np.ndarray],
    max_plug_w: float,
) -> Recording:
    """A public data set's house from rows that hold every meter. An impossible value in a row makes its bin a gap.

    Each of `plugs_w` is [rows], or [plugs, rows] for an appliance whose plugs add up.
    """
    impossible = np.zeros(len(time_ms), bool)
    stacks_w = [np.atleast_2d(watts) for watts in plugs_w.values()]
    for plug_w in chain.from_iterable(stacks_w):
        impossible |= (plug_w < 0) | (plug_w > max_plug_w)
    columns_w = [np.where(impossible, np.nan, aggregate_w), *(reduce(np.add, stack_w) for stack_w in stacks_w)]
    aggregate, *appliances = resample_as_published(time_ms, columns_w, period_s, mains=True)
    return to_recording(house, period_s, aggregate, dict(zip(plugs_w, appliances, strict=True)))
