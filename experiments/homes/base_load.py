"""The base load: the level that a home's power does not fall below over about a day.

It is a statistic of the aggregate, and no network's output. Time is cut into *slots* of five minutes, counted from
1970. A slot's median ignores noise and stray readings. The base load is a low quantile of a day's medians, so it finds
the times at which every fridge rests, and ignores a short dip.
"""

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from data_pipeline.conversions import DAY_S

SLOT_S = 300
DAY_SLOTS = DAY_S // SLOT_S
QUANTILE = 0.03
"""Of a day's slots, 40 minutes' worth may lie below the base load."""
# The median of fewer samples could be a single stray reading.
MIN_SLOT_SAMPLES = 3

Slots = Int[np.ndarray, " samples"]
"""The number of each sample's slot."""


def _slots_of(time_ms: Int[np.ndarray, " samples"]) -> Slots:
    return time_ms // (SLOT_S * 1000)


def _first_samples(slots: Slots) -> Int[np.ndarray, " slots"]:
    """The index of each slot's first sample."""
    return np.flatnonzero(np.r_[True, slots[1:] != slots[:-1]])


def _medians_w(
    watts: Float[np.ndarray, " samples"], sample_counts: Int[np.ndarray, " slots"]
) -> Float[np.ndarray, " slots"]:
    """The lower median of each slot, or NaN if it has too few samples. A sample of 0 W is an outage, and is skipped."""
    has_sample = np.arange(sample_counts.max())[None, :] < sample_counts[:, None]
    by_slot_w = np.full(has_sample.shape, np.inf, np.float32)
    by_slot_w[has_sample] = np.where(watts > 0, watts, np.inf)
    by_slot_w.sort(axis=1)
    usable_counts = np.isfinite(by_slot_w).sum(axis=1)
    medians_w = by_slot_w[np.arange(len(by_slot_w)), (usable_counts - 1) // 2]
    return np.where(usable_counts >= MIN_SLOT_SAMPLES, medians_w, np.nan)


def level_of_day_w(time_ms: Int[np.ndarray, " samples"], watts: Float[np.ndarray, " samples"]) -> float | None:
    """The base load of up to a day's samples, taken all together. It is None if they are too few to have one."""
    sample_counts = np.diff(_first_samples(_slots_of(time_ms)), append=len(time_ms))
    medians_w = _medians_w(watts, sample_counts)
    if np.isnan(medians_w).all():
        return None
    return float(np.nanquantile(medians_w, QUANTILE, method="lower"))


class BaseLoad:
    """Follows the base load from past samples alone, in constant memory.

    A sample's level comes from the `DAY_SLOTS` slots before its own that have a median, so a gap leaves the level as it
    was. Until there are that many, the level is `first_day_w`, which a file can know by looking ahead. Without it, the
    level comes from the slots so far, and is 0 W in the very first. The levels are the same however the samples are
    divided among calls to `levels_w`.
    """

    def __init__(self, first_day_w: float | None = None) -> None:
        self._first_day_w = first_day_w
        self._level_w = first_day_w or 0.0
        self._recent_medians_w = np.zeros(0, np.float32)
        # These are the samples of the latest slot, which may yet get more.
        self._open_slots = np.zeros(0, np.int64)
        self._open_w = np.zeros(0, np.float32)

    def levels_w(
        self, time_ms: Int[np.ndarray, " samples"], watts: Float[np.ndarray, " samples"]
    ) -> Float[np.ndarray, " samples"]:
        """Takes the next one or more samples of the aggregate, and returns the base load at each."""
        earlier_samples = len(self._open_slots)
        slots = np.concatenate([self._open_slots, _slots_of(time_ms)])
        watts = np.concatenate([self._open_w, watts])
        first_samples = _first_samples(slots)
        sample_counts = np.diff(first_samples, append=len(slots))
        open_start = first_samples[-1]
        self._open_slots = slots[open_start:].copy()
        self._open_w = watts[open_start:].copy()

        slot_levels_w = np.array([self._level_w], np.float32)
        if open_start > 0:
            medians_w = _medians_w(watts[:open_start], sample_counts[:-1])
            slot_levels_w = self._close_slots(medians_w)
        return np.repeat(slot_levels_w, sample_counts)[earlier_samples:]

    def _close_slots(self, medians_w: Float[np.ndarray, " slots"]) -> Float[np.ndarray, " slots+1"]:
        """Takes the medians of the slots that have ended. Returns the level in each of them, and in the next."""
        has_median = ~np.isnan(medians_w)
        known_w = np.concatenate([self._recent_medians_w, medians_w[has_median]])
        days = pd.Series(known_w).rolling(DAY_SLOTS, min_periods=1)
        quantiles_w = days.quantile(QUANTILE, interpolation="lower").to_numpy(np.float32)
        if self._first_day_w is not None:
            quantiles_w[: DAY_SLOTS - 1] = self._first_day_w

        # Entry n is the level once n of the new medians are known.
        levels_w = np.r_[np.float32(self._level_w), quantiles_w[len(self._recent_medians_w) :]]
        self._level_w = levels_w[-1]
        self._recent_medians_w = known_w[-(DAY_SLOTS - 1) :].copy()
        return levels_w[np.r_[0, np.cumsum(has_median)]]
