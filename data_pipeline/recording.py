"""One house's power on a regular time grid, and three small helpers for long arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Int

DAY_MS = 86_400_000
WEEK_DAYS = 7
# The temporary arrays for this many rows fit in a CPU's cache.
_PIECE_ROWS = 32_768


@dataclass(frozen=True)
class Recording:
    """The samples of one house, `period_s` seconds apart.

    Only valid samples are stored, so a gap takes no memory. It shows as a step in `time_ms` that is longer than the
    period.
    """

    house: str
    """The data set and the house, such as `refit/20`."""
    period_s: float
    time_ms: Int[np.ndarray, "samples"]
    """When each sample begins, in milliseconds since the Unix epoch."""
    aggregate_w: Float[np.ndarray, "samples"]
    """The power of the whole home, in watts."""
    appliances: tuple[str, ...]
    """The names of the columns of `appliance_w`."""
    appliance_w: Float[np.ndarray, "samples appliances"]
    """The power of each appliance, in watts. It is NaN where the appliance is unknown."""
    notes: tuple[str, ...] = ()
    """For a user's table, sentences that say what was assumed or left out."""
    understood: tuple[tuple[str, str], ...] = ()
    """For a user's table, how it was read, as pairs of a topic and its description."""

    def __len__(self) -> int:
        return len(self.time_ms)

    @property
    def period_ms(self) -> int:
        """The time between two samples, in milliseconds."""
        return round(self.period_s * 1000)

    @property
    def days(self) -> float:
        """The time that the samples cover, in days. Gaps do not count."""
        return len(self) * self.period_s * 1000 / DAY_MS

    @cached_property
    def segments(self) -> Int[np.ndarray, "segments 2"]:
        """The first row of each unbroken stretch of samples, and the row after its last."""
        if len(self) == 0:
            return np.zeros((0, 2), np.int64)
        rows_after_gaps = np.flatnonzero(np.diff(self.time_ms) != self.period_ms) + 1
        edges = np.concatenate([[0], rows_after_gaps, [len(self)]])
        return np.column_stack([edges[:-1], edges[1:]])

    def rows(self, index: slice | np.ndarray) -> "Recording":
        """Return a recording of the samples that a slice, a mask or an array of row numbers selects."""
        return replace(
            self,
            time_ms=self.time_ms[index],
            aggregate_w=self.aggregate_w[index],
            appliance_w=self.appliance_w[index],
        )

    def spread_weeks(self, weeks: int) -> "Recording":
        """Return this many weeks of samples, evenly spread from the start to the end, or all if there are fewer."""
        week_samples = round(WEEK_DAYS * DAY_MS / self.period_ms)
        if len(self) <= weeks * week_samples:
            return self
        first_rows = np.linspace(0, len(self) - week_samples, weeks).astype(np.int64)
        return self.rows(np.add.outer(first_rows, np.arange(week_samples)).ravel())

    def with_appliances(self, names: Sequence[str]) -> "Recording":
        """Return a recording of these appliances, in this order. One that the house does not meter is NaN, not 0 W."""
        appliance_w = np.full((len(self), len(names)), np.nan, np.float32)
        for column, name in enumerate(names):
            if name in self.appliances:
                appliance_w[:, column] = self.appliance_w[:, self.appliances.index(name)]
        return replace(self, appliances=tuple(names), appliance_w=appliance_w)

    def metered(self) -> tuple[str, ...]:
        """Return the names of the appliances that are known in at least one sample."""
        is_metered = ~np.isnan(self.appliance_w).all(axis=0)
        return tuple(name for column, name in enumerate(self.appliances) if is_metered[column])


def runs(flags: Bool[np.ndarray, "samples"]) -> Int[np.ndarray, "runs 2"]:
    """Return the index at which each run of True begins, and the index after its end."""
    changes = np.diff(flags, prepend=False, append=False)
    return np.flatnonzero(changes).reshape(-1, 2)


def ranges(counts: Int[np.ndarray, "groups"]) -> Int[np.ndarray, "total"]:
    """Concatenate `arange(count)` for each count. For example, [2, 3] gives [0, 1, 0, 1, 2]."""
    group_starts = np.cumsum(counts) - counts
    return np.arange(counts.sum()) - np.repeat(group_starts, counts)


def pieces(rows: int) -> list[slice]:
    """Return slices that cover this many rows in order, so that temporary arrays stay small.

    There is always at least one slice, even for no rows.
    """
    return [slice(start, start + _PIECE_ROWS) for start in range(0, max(rows, 1), _PIECE_ROWS)]
