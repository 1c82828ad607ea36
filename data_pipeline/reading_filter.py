"""Which readings of a home's aggregate are left out, and the notes that say so."""

from collections.abc import Iterable

import numpy as np

from data_pipeline.meters.notes import counted
from data_pipeline.recording import pieces

MAX_AGGREGATE_W = 100_000
MAX_FROZEN_S = 7200

_NOTES = {
    "negative": "reading{s} {was} negative, as when solar panels export, and left out.",
    "zero": "reading{s} of 0 W {was} left out: loggers write that during an outage, or while the home exports.",
    "huge": f"reading{{s}} over {MAX_AGGREGATE_W // 1000} kW {{was}} left out.",
    "frozen": "reading{s} {was} left out where the value had not moved for two hours, as when a logger is stuck.",
}


class ReadingFilter:
    """Blanks the readings that cannot be a home's use, and counts them by fault.

    It never looks ahead, so a stream and a file lose the same readings, in whatever pieces they are fed.
    """

    def __init__(self) -> None:
        self.counts = dict.fromkeys(_NOTES, 0)
        self._previous_ms = 0
        self._previous_w = np.float32(np.nan)
        self._moved_ms = 0

    def __call__(self, time_ms: np.ndarray, watts: np.ndarray) -> np.ndarray:
        """The next readings, which are in time order, with NaN in place of those that are left out."""
        kept_w = watts.astype(np.float32)
        for rows in pieces(len(watts)):
            piece_w = kept_w[rows]
            for fault, at_fault in self._faults(time_ms[rows], piece_w).items():
                self.counts[fault] += int(np.count_nonzero(at_fault))
                piece_w[at_fault] = np.nan
        return kept_w

    def notes(self, faults: Iterable[str] = tuple(_NOTES)) -> list[str]:
        """A sentence for each of these faults that has occurred so far."""
        return [note for fault in faults for note in counted(self.counts[fault], _NOTES[fault])]

    def _faults(self, time_ms: np.ndarray, watts: np.ndarray) -> dict[str, np.ndarray]:
        plausible = (watts > 0) & (watts <= MAX_AGGREGATE_W)
        return {
            "negative": watts < 0,
            "zero": watts == 0,
            "huge": watts > MAX_AGGREGATE_W,
            "frozen": plausible & self._frozen(time_ms, watts),
        }

    def _frozen(self, time_ms: np.ndarray, watts: np.ndarray) -> np.ndarray:
        """A value that has not moved for `MAX_FROZEN_S` is an outage that was filled forward, from then on."""
        if not len(watts):
            return np.zeros(0, bool)
        moved = watts != np.r_[self._previous_w, watts[:-1]]
        # Equal readings on either side of a long silence, or of a clock's reset, are a coincidence.
        step_ms = np.diff(time_ms, prepend=self._previous_ms)
        moved |= (step_ms < 0) | (step_ms > MAX_FROZEN_S * 1000)
        earliest_ms = min(self._moved_ms, time_ms[0])
        moved_ms = np.maximum.accumulate(np.where(moved, time_ms, earliest_ms))
        self._previous_ms, self._previous_w, self._moved_ms = time_ms[-1], watts[-1], moved_ms[-1]
        return time_ms - moved_ms > MAX_FROZEN_S * 1000
