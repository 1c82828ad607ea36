"""Irregular readings to a regular grid, and the rules for what counts as a gap."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from data_pipeline.recording import Recording, runs

MAX_SILENCE_S = 180
MAX_FROZEN_S = 7200
MAX_AGGREGATE_W = 100_000


@dataclass(frozen=True)
class Channel:
    """One meter on a grid: the numbers of the bins that it covers, and its mean power in each."""

    bins: np.ndarray
    watts: np.ndarray

    def at(self, bins: np.ndarray) -> np.ndarray:
        """The power in other bins, NaN where this meter has none."""
        if bins is self.bins:
            return self.watts
        if not len(self.bins):
            return np.full(len(bins), np.nan, np.float32)
        found = np.minimum(np.searchsorted(self.bins, bins), len(self.bins) - 1)
        return np.where(self.bins[found] == bins, self.watts[found], np.nan)

    def __add__(self, other: "Channel") -> "Channel":
        return Channel(self.bins, self.watts + other.at(self.bins))


class Grid:
    """The bins that a set of reading times covers. Times may be unsorted and may repeat.

    A bin holds the mean of its readings, or NaN if any of them is NaN. Empty bins repeat the bin before
    them where they add up to less than `MAX_SILENCE_S`. A longer silence is left out whole.
    """

    def __init__(self, time_ms: np.ndarray, period_s: float) -> None:
        period_ms = round(period_s * 1000)
        bins = time_ms // period_ms
        self._order: slice | np.ndarray = slice(None)
        if (bins[1:] < bins[:-1]).any():
            self._order = np.argsort(bins, kind="stable")
            bins = bins[self._order]
        opens = np.r_[True, bins[1:] > bins[:-1]][: len(bins)]
        first, self._later = np.flatnonzero(opens), np.flatnonzero(~opens)
        # Only the bins that have more than one reading need averaging.
        second = opens[self._later - 1]
        self._shared, self._group = self._later[second] - 1, np.cumsum(second) - 1
        self._readings = np.bincount(self._group) + 1
        # A house can have tens of millions of readings, so these arrays are changed in place.
        bins = bins[first]
        repeats = np.diff(bins, append=bins[-1:] + 1)
        repeats[repeats > -(-MAX_SILENCE_S * 1000 // period_ms)] = 1
        self._source = np.repeat(first, repeats)
        bins -= np.cumsum(repeats)
        bins += repeats
        self.bins = np.repeat(bins, repeats)
        self.bins += np.arange(len(self.bins))

    def mean(self, watts: np.ndarray) -> Channel:
        watts = watts[self._order].astype(np.float32)
        watts[self._shared] = (watts[self._shared] + np.bincount(self._group, watts[self._later])) / self._readings
        return Channel(self.bins, watts[self._source])


def plausible_aggregate(watts: np.ndarray) -> np.ndarray:
    """A house never draws nothing: loggers write 0 W during an outage."""
    return (watts > 0) & (watts <= MAX_AGGREGATE_W)


def align(house: str, period_s: float, aggregate: Channel, plugs: Mapping[str, Channel]) -> Recording:
    """The aggregate's valid bins, with each plug beside it.

    An aggregate that keeps one value for `MAX_FROZEN_S` is an outage that somebody filled forward.
    """
    valid = ~np.isnan(aggregate.watts)
    repeats = runs((np.diff(aggregate.watts) == 0) & (np.diff(aggregate.bins) == 1))
    for first, last in repeats[(repeats[:, 1] - repeats[:, 0]) * period_s >= MAX_FROZEN_S]:
        valid[first + 1 : last + 1] = False
    appliance_w = np.empty((valid.sum(), len(plugs)), np.float32)
    for column, plug in enumerate(plugs.values()):
        appliance_w[:, column] = plug.at(aggregate.bins)[valid]
    time_ms = aggregate.bins[valid] * round(period_s * 1000)
    return Recording(house, period_s, time_ms, aggregate.watts[valid], tuple(plugs), appliance_w)


def resample_rows(
    house: str,
    period_s: float,
    time_ms: np.ndarray,
    aggregate_w: np.ndarray,
    plugs_w: Mapping[str, np.ndarray],
    max_plug_w: float,
) -> Recording:
    """A recording from rows that hold every meter. An impossible value in a row makes its bin a gap."""
    valid = plausible_aggregate(aggregate_w)
    for watts in plugs_w.values():
        valid &= ~((watts < 0) | (watts > max_plug_w))
    grid = Grid(time_ms, period_s)
    plugs = {name: grid.mean(watts) for name, watts in plugs_w.items()}
    return align(house, period_s, grid.mean(np.where(valid, aggregate_w, np.nan)), plugs)
