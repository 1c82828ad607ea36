"""A meter's readings to a regular grid, weighted by how long each held, a piece at a time."""

import numpy as np

from data_pipeline.recording import ranges
from data_pipeline.resample import MAX_AGGREGATE_W, MAX_FROZEN_S, MAX_SILENCE_S, Channel

MAX_BRIDGE_S = 3600


class Holder:
    """A reading holds until the next. A bin is the mean over the time that readings held, if that is half of it.

    Before a silence of `MAX_SILENCE_S` or more a reading holds for one period. With `hold_s`, for a logger that
    writes only on change, it holds for that long at most. Feeding readings in any pieces gives the same bins.
    """

    def __init__(self, period_s: float, hold_s: float | None = None) -> None:
        self._period_ms, self._hold_s = round(period_s * 1000), hold_s
        self._time_ms, self._watts = np.zeros(0, np.int64), np.zeros(0, np.float32)
        self._next_bin = np.iinfo(np.int64).min

    def _held_ms(self, time_ms: np.ndarray) -> np.ndarray:
        steps_ms = np.diff(time_ms)
        if self._hold_s:
            return np.r_[np.minimum(steps_ms, round(self._hold_s * 1000)), self._period_ms]
        silence_ms = MAX_SILENCE_S * 1000 + self._period_ms
        return np.r_[np.where(steps_ms < silence_ms, steps_ms, self._period_ms), self._period_ms]

    def feed(self, time_ms: np.ndarray, watts: np.ndarray, last: bool = False) -> Channel:
        """The bins that these readings complete. Times rise, and NaN is no reading."""
        time_ms, watts = np.r_[self._time_ms, time_ms], np.r_[self._watts, watts]
        if not len(time_ms):
            return Channel(time_ms, watts)
        period_ms, held_ms = self._period_ms, np.where(np.isnan(watts), 0, self._held_ms(time_ms))
        first, ends_ms = time_ms // period_ms, time_ms + held_ms
        counts = np.where(held_ms > 0, (ends_ms - 1) // period_ms - first + 1, 0)
        reading = np.repeat(np.arange(len(counts)), counts)
        bins = first[reading] + ranges(counts)
        opening_ms = bins * period_ms
        shared_ms = np.minimum(ends_ms[reading], opening_ms + period_ms) - np.maximum(time_ms[reading], opening_ms)
        opens = np.diff(bins, prepend=bins[:1] - 1) > 0
        group = np.cumsum(opens) - 1
        bins, covered_ms = bins[opens], np.bincount(group, shared_ms)
        means = np.bincount(group, shared_ms * watts[reading].astype(np.float64)) / covered_ms
        ready = (2 * covered_ms >= period_ms) & (bins >= self._next_bin) & (last | (bins < first[-1]))
        self._next_bin = first[-1]
        waiting = max(int(np.searchsorted(first, first[-1])) - 1, 0)
        self._time_ms, self._watts = time_ms[waiting:], watts[waiting:]
        return Channel(bins[ready], means[ready].astype(np.float32))


class Bridge:
    """Fills short gaps with the sample before them, so that one lost reading does not hide the past from a model."""

    def __init__(self, period_s: float) -> None:
        self._longest = MAX_BRIDGE_S // period_s + 1
        self._last = Channel(np.zeros(0, np.int64), np.zeros(0, np.float32))

    def __call__(self, found: Channel) -> tuple[Channel, np.ndarray]:
        """The next bins with their filling, and which of them were measured."""
        bins, watts = np.r_[self._last.bins, found.bins], np.r_[self._last.watts, found.watts]
        new, self._last = slice(len(self._last.bins), None), Channel(bins[-1:], watts[-1:])
        steps = np.diff(bins, append=bins[-1:] + 1)
        repeats = np.where((steps > 0) & (steps <= self._longest), steps, 1)
        offsets = ranges(repeats)
        return Channel((np.repeat(bins, repeats) + offsets)[new], np.repeat(watts, repeats)[new]), offsets[new] == 0


class Screen:
    """Blanks the readings that are not a home's use, and counts them."""

    def __init__(self) -> None:
        self.counts = dict.fromkeys(("negative", "zero", "huge", "frozen"), 0)
        self._last_w, self._since_ms = np.float32(np.nan), 0

    def __call__(self, time_ms: np.ndarray, watts: np.ndarray) -> np.ndarray:
        """A value that has not moved for `MAX_FROZEN_S` is an outage filled forward, from then on."""
        if not len(watts):
            return watts
        moved = watts != np.r_[self._last_w, watts[:-1]]
        since_ms = np.maximum.accumulate(np.where(moved, time_ms, min(self._since_ms, time_ms[0])))
        self._last_w, self._since_ms = watts[-1], since_ms[-1]
        faults = {
            "negative": watts < 0,
            "zero": watts == 0,
            "huge": watts > MAX_AGGREGATE_W,
            "frozen": (time_ms - since_ms > MAX_FROZEN_S * 1000) & (watts > 0) & (watts <= MAX_AGGREGATE_W),
        }
        self.counts = {name: count + int(faults[name].sum()) for name, count in self.counts.items()}
        return np.where(np.logical_or.reduce(list(faults.values())), np.nan, watts)
