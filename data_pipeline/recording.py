"""One house's readings on a regular grid."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

DAY_MS = 86_400_000
# Work on this many rows at a time stays in a CPU's cache.
_PIECE_ROWS = 1 << 15


@dataclass(frozen=True)
class Recording:
    """Valid samples only, so a gap takes no memory: it is a step in `time_ms` longer than the period.

    `appliance_w` is [samples, appliances], and NaN where an appliance is unknown. For a user's table, `understood` says
    how it was read, as pairs of a question and its answer, and `notes` say what was assumed or left out.
    """

    house: str
    period_s: float
    time_ms: np.ndarray
    aggregate_w: np.ndarray
    appliances: tuple[str, ...]
    appliance_w: np.ndarray
    notes: tuple[str, ...] = ()
    understood: tuple[tuple[str, str], ...] = ()

    def __len__(self) -> int:
        return len(self.time_ms)

    @property
    def days(self) -> float:
        """The time that the samples cover, gaps left out."""
        return len(self) * self.period_s * 1000 / DAY_MS

    @cached_property
    def segments(self) -> np.ndarray:
        """[segments, 2]: the first row of each unbroken stretch, and the row after its last."""
        breaks = np.flatnonzero(np.diff(self.time_ms) != round(self.period_s * 1000)) + 1
        edges = np.concatenate([[0], breaks, [len(self)]])
        return np.column_stack([edges[:-1], edges[1:]]) if len(self) else np.zeros((0, 2), np.int64)

    def rows(self, index: slice | np.ndarray) -> "Recording":
        return replace(
            self,
            time_ms=self.time_ms[index],
            aggregate_w=self.aggregate_w[index],
            appliance_w=self.appliance_w[index],
        )

    def with_appliances(self, names: Sequence[str]) -> "Recording":
        """These columns in this order. One that the house does not meter is unknown, never zero."""
        watts = np.full((len(self), len(names)), np.nan, np.float32)
        for column, name in enumerate(names):
            if name in self.appliances:
                watts[:, column] = self.appliance_w[:, self.appliances.index(name)]
        return replace(self, appliances=tuple(names), appliance_w=watts)

    def metered(self) -> tuple[str, ...]:
        known = ~np.isnan(self.appliance_w).all(axis=0)
        return tuple(name for name, seen in zip(self.appliances, known, strict=True) if seen)


def runs(flags: np.ndarray) -> np.ndarray:
    """[runs, 2]: where each stretch of True begins, and the index after its end."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def ranges(counts: np.ndarray) -> np.ndarray:
    """`arange(count)` for each count, joined: [2, 3] gives [0, 1, 0, 1, 2]."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def pieces(rows: int) -> list[slice]:
    """Slices that cover this many rows in order, so that temporary arrays stay small. There is always one."""
    return [slice(start, start + _PIECE_ROWS) for start in range(0, max(rows, 1), _PIECE_ROWS)]
