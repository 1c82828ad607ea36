"""Leaves out the readings that cannot be a home's power, and writes the notes that say so."""

from collections.abc import Iterable

import numpy as np
from jaxtyping import Bool, Float, Int, Real

from data_pipeline.meters.notes import counted
from data_pipeline.recording import pieces

MAX_AGGREGATE_W = 100_000
# A value that stays exactly the same for this long is an outage that the logger filled with its last reading.
MAX_FROZEN_S = 7200

# This is the note for each kind of fault. `counted` puts the count in front, and fills in `{s}` and `{was}`.
_NOTES = {
    "negative": "reading{s} {was} negative, as when solar panels export, and left out.",
    "zero": "reading{s} of 0 W {was} left out: loggers write that during an outage, or while the home exports.",
    "huge": f"reading{{s}} over {MAX_AGGREGATE_W // 1000} kW {{was}} left out.",
    "frozen": "reading{s} {was} left out where the value had not moved for two hours, as when a logger is stuck.",
}


class ReadingFilter:
    """Replaces impossible readings of the aggregate by NaN, and keeps their `counts` by the kind of fault.

    It never looks ahead, so a stream and a file lose the same readings, however they are divided among calls.
    """

    def __init__(self) -> None:
        self.counts = dict.fromkeys(_NOTES, 0)
        self._previous_ms = 0
        self._previous_w = np.float32(np.nan)
        self._last_change_ms = 0

    def __call__(
        self, time_ms: Int[np.ndarray, "readings"], watts: Real[np.ndarray, "readings"]
    ) -> Float[np.ndarray, "readings"]:
        """Return a copy of the next readings, which must be in time order, with NaN for those that are left out."""
        kept_w = watts.astype(np.float32)
        for rows in pieces(len(watts)):
            piece_w = kept_w[rows]
            for fault, has_fault in self._faults(time_ms[rows], piece_w).items():
                self.counts[fault] += int(np.count_nonzero(has_fault))
                piece_w[has_fault] = np.nan
        return kept_w

    def notes(self, faults: Iterable[str] = tuple(_NOTES)) -> list[str]:
        """Return a sentence for each of these faults that has occurred so far."""
        notes = []
        for fault in faults:
            notes += counted(self.counts[fault], _NOTES[fault])
        return notes

    def _faults(self, time_ms: np.ndarray, watts: np.ndarray) -> dict[str, np.ndarray]:
        """Return a mask of the readings that have each fault. No reading has two."""
        is_in_range = (watts > 0) & (watts <= MAX_AGGREGATE_W)
        return {
            "negative": watts < 0,
            "zero": watts == 0,
            "huge": watts > MAX_AGGREGATE_W,
            "frozen": is_in_range & self._is_frozen(time_ms, watts),
        }

    def _is_frozen(
        self, time_ms: Int[np.ndarray, "readings"], watts: Float[np.ndarray, "readings"]
    ) -> Bool[np.ndarray, "readings"]:
        """Return which readings come more than `MAX_FROZEN_S` after the value last changed."""
        if len(watts) == 0:
            return np.zeros(0, bool)
        max_frozen_ms = MAX_FROZEN_S * 1000
        is_change = watts != np.r_[self._previous_w, watts[:-1]]
        # Equal readings on either side of a long silence, or of a clock's reset, are a coincidence.
        step_ms = np.diff(time_ms, prepend=self._previous_ms)
        is_change |= (step_ms < 0) | (step_ms > max_frozen_ms)
        earliest_ms = min(self._last_change_ms, time_ms[0])
        last_change_ms = np.maximum.accumulate(np.where(is_change, time_ms, earliest_ms))

        self._previous_ms = time_ms[-1]
        self._previous_w = watts[-1]
        self._last_change_ms = last_change_ms[-1]
        return time_ms - last_change_ms > max_frozen_ms
