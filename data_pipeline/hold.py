"""The zero-order hold, which turns readings at irregular times into means over the bins of a regular grid.

Bin `n` is the period that begins `n` periods after the Unix epoch, wherever the readings start.
"""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int, Real

from data_pipeline.recording import pieces

# A shorter silence is filled with the reading before it. One of this length or more is a gap.
MAX_SILENCE_S = 180


@dataclass(frozen=True)
class Channel:
    """The power of one meter, or of several, in some bins of the grid."""

    bins: Int[np.ndarray, "bins"]
    """The numbers of the bins, in rising order."""
    watts: Float[np.ndarray, "*meters bins"]
    """The mean power in each bin."""

    def at(self, bins: Int[np.ndarray, "wanted"]) -> Float[np.ndarray, "wanted"]:
        """Return a single meter's power, in watts, in other bins, which must rise too. It is NaN where it has none."""
        if bins is self.bins:
            return self.watts
        watts = np.full(len(bins), np.nan, np.float32)
        if len(self.bins) == 0 or len(bins) == 0:
            return watts
        for rows in pieces(len(bins)):
            wanted = bins[rows]
            # Each piece is looked up only in the range of bins that it covers, which fits in the CPU's cache.
            first, last = np.minimum(np.searchsorted(self.bins, wanted[[0, -1]]), len(self.bins) - 1)
            nearest = first + np.searchsorted(self.bins[first:last], wanted)
            np.copyto(watts[rows], self.watts[nearest], where=self.bins[nearest] == wanted)
        return watts

    def __add__(self, other: "Channel") -> "Channel":
        """Return the sum of two meters in the first one's bins. It is NaN where either is unknown."""
        return Channel(self.bins, self.watts + other.at(self.bins))


def _merge_equal_times(
    time_ms: Int[np.ndarray, "readings"], watts: Float[np.ndarray, "meters readings"]
) -> tuple[Int[np.ndarray, "times"], Float[np.ndarray, "meters times"]]:
    """Replace the readings that share a time by their mean."""
    is_first = np.r_[True, time_ms[1:] != time_ms[:-1]]
    if is_first.all():
        return time_ms, watts
    firsts = np.flatnonzero(is_first)
    merged_w = watts.take(firsts, axis=1)

    # Most times have one reading, so only the repeats are summed. A group is the repeats of one time.
    repeats = np.flatnonzero(~is_first)
    opens_group = is_first[repeats - 1]
    group = np.cumsum(opens_group) - 1
    repeats_so_far = np.arange(1, len(repeats) + 1)
    merged_index = (repeats - repeats_so_far)[opens_group]
    reading_counts = np.bincount(group) + 1
    for meter in range(len(watts)):
        total_w = merged_w[meter][merged_index] + np.bincount(group, watts[meter][repeats])
        merged_w[meter][merged_index] = total_w / reading_counts
    return time_ms[firsts], merged_w


def _time_weighted_means(
    start_ms: Int[np.ndarray, "readings"],
    end_ms: Int[np.ndarray, "readings"],
    watts: Float[np.ndarray, "meters readings"],
    period_ms: int,
) -> Channel:
    """Return each meter's mean in every bin that a reading touches. Reading `i` holds from its start to its end.

    The mean is NaN where the meter's readings cover less than half of the bin.
    """
    first_bin = start_ms // period_ms
    bin_counts = (end_ms - 1) // period_ms - first_bin + 1

    # From here on, each entry is the overlap of one reading with one bin. All meters share these overlaps.
    reading = np.repeat(np.arange(len(start_ms)), bin_counts)
    first_overlap = np.cumsum(bin_counts) - bin_counts
    bins = (first_bin - first_overlap)[reading] + np.arange(len(reading))
    overlap_w = watts.take(reading, axis=1)
    if (end_ms - start_ms).sum() == len(bins) * period_ms:
        # Every overlap is a whole bin, so there is nothing to average.
        return Channel(bins, overlap_w)

    bin_start_ms = bins * period_ms
    overlap_ms = np.minimum(end_ms[reading], bin_start_ms + period_ms)
    overlap_ms -= np.maximum(start_ms[reading], bin_start_ms)
    opens_bin = np.r_[True, bins[1:] != bins[:-1]]
    sample = np.cumsum(opens_bin) - 1
    means_w = np.full((len(watts), sample[-1] + 1), np.nan, np.float32)
    for mean_w, meter_w in zip(means_w, overlap_w, strict=True):
        known = ~np.isnan(meter_w)
        covered_ms = np.bincount(sample, overlap_ms * known)
        energy_w_ms = np.bincount(sample, overlap_ms * np.where(known, meter_w, 0))
        np.divide(energy_w_ms, covered_ms, out=mean_w, where=2 * covered_ms >= period_ms)
    return Channel(bins[opens_bin], means_w)


class ZeroOrderHold:
    """Holds each reading until the next one, and gives each bin the mean over the time that readings held in it.

    - A bin is unknown unless readings held for at least half of it.
    - Before a silence of `MAX_SILENCE_S` or more, a reading holds for one period.
    - `hold_s` is for a logger that writes only on change. A reading then holds for that long at most.
    - Readings that share a time count as their mean.

    The bins are the same however the readings are divided among calls to `feed`.
    """

    def __init__(self, period_s: float, hold_s: float | None = None) -> None:
        self._period_ms = round(period_s * 1000)
        self._hold_s = hold_s
        self._next_bin = np.iinfo(np.int64).min
        # These are the readings that may reach into a bin which is not complete yet.
        self._pending_ms = np.zeros(0, np.int64)
        self._pending_w = np.zeros((0, 0), np.float32)

    def _end_ms(self, time_ms: Int[np.ndarray, "readings"]) -> Int[np.ndarray, "readings"]:
        """Return the time at which each reading stops holding."""
        step_ms = np.diff(time_ms, append=time_ms[-1] + self._period_ms)
        if self._hold_s:
            step_ms[:-1] = np.minimum(step_ms[:-1], np.ceil(self._hold_s * 1000))
        else:
            is_before_gap = step_ms >= MAX_SILENCE_S * 1000 + self._period_ms
            step_ms[is_before_gap] = self._period_ms
        return time_ms + step_ms

    def _keep_pending(self, time_ms: np.ndarray, meters_w: np.ndarray, open_bin_ms: np.integer) -> None:
        """Keep the readings in the bin that is still open, and those at the last time before it."""
        last_before = max(int(np.searchsorted(time_ms, open_bin_ms)) - 1, 0)
        first_pending = np.searchsorted(time_ms, time_ms[last_before])
        self._pending_ms = time_ms[first_pending:]
        self._pending_w = meters_w[:, first_pending:]

    def feed(
        self, time_ms: Int[np.ndarray, "readings"], watts: Real[np.ndarray, "*meters readings"], last: bool = False
    ) -> Channel:
        """Take the next readings, and return the bins that they complete or, with `last`, all the bins that are left.

        `time_ms` must never fall, and `watts` is NaN where a meter has no reading. A bin in which every meter is
        unknown is left out.
        """
        meters_w = np.atleast_2d(watts).astype(np.float32, copy=False)
        if len(self._pending_ms):
            time_ms = np.concatenate([self._pending_ms, time_ms])
            meters_w = np.concatenate([self._pending_w, meters_w], axis=1)
        if len(time_ms) == 0:
            return Channel(np.zeros(0, np.int64), watts.astype(np.float32))

        start_ms, merged_w = _merge_equal_times(time_ms, meters_w)
        means = _time_weighted_means(start_ms, self._end_ms(start_ms), merged_w, self._period_ms)

        # More readings may yet fall into the bin of the latest one, so that bin stays open.
        open_bin = time_ms[-1] // self._period_ms
        first, stop = np.searchsorted(means.bins, [self._next_bin, open_bin])
        complete = slice(first, None if last else stop)
        bins = means.bins[complete]
        means_w = means.watts[:, complete]
        self._next_bin = open_bin
        self._keep_pending(time_ms, meters_w, open_bin * self._period_ms)

        known = ~np.isnan(means_w).all(axis=0)
        if not known.all():
            bins = bins[known]
            means_w = means_w[:, known]
        return Channel(bins, means_w if watts.ndim == 2 else means_w[0])
