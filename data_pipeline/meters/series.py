"""One column's cells to a series of raw readings, with a count of every cell that held none."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from data_pipeline.growing import GrowingArray
from data_pipeline.meters import notes, numbers
from data_pipeline.meters.headings import Column
from data_pipeline.meters.notes import Tally
from data_pipeline.meters.numbers import Numbers
from data_pipeline.meters.rows import Block

# Far past any real reading, and still safe to add up in single precision.
_ABSURD = 1e20
# What a register reads when it is full or unset, in whole units, in tenths and in thousandths.
_LIMITS = [2**bits - less for bits in (15, 16, 23, 24, 31, 32) for less in (0, 1, 2)]
_OVERFLOWS = np.unique([9999, 99999, 999999, *(limit / scale for limit in _LIMITS for scale in (1, 10, 1000))])
# A small negative power wraps round to just under the top of an unsigned register.
_WRAPPED = (65_000, 65_536)
# By a reading's whole part. The last entry stands for all that are larger.
_IS_NEAR_A_LIMIT = np.isin(np.arange(10_000), _OVERFLOWS.astype(int))


@dataclass(frozen=True)
class Series:
    """Readings of one column, NaN where it had none. The series of a wide table share `time_ms`."""

    column: Column
    time_ms: np.ndarray
    values: np.ndarray

    def rows(self, index: np.ndarray | slice) -> "Series":
        return replace(self, time_ms=self.time_ms[index], values=self.values[index])

    def then(self, later: "Series") -> "Series":
        return replace(self, time_ms=np.r_[self.time_ms, later.time_ms], values=np.r_[self.values, later.values])


def _narrowed(values: np.ndarray) -> np.ndarray:
    """Single precision, which halves the memory, unless the numbers may be a counter's."""
    narrow = np.clip(values, -_ABSURD, _ABSURD).astype(np.float32)
    falls = np.count_nonzero(values[1:] < values[:-1])
    return narrow if falls > len(values) / 10 or np.array_equal(narrow, values, equal_nan=True) else values


def _is_at_a_limit(size: np.ndarray) -> np.ndarray:
    """Up to single precision, in which a Parquet file may hold its readings."""
    nearest = _OVERFLOWS.take(np.searchsorted(_OVERFLOWS, size * (1 - 1e-7)), mode="clip")
    return (np.abs(size - nearest) <= 1e-7 * nearest) | ((size >= _WRAPPED[0]) & (size <= _WRAPPED[1]))


@dataclass
class Collector:
    """Gathers one series' values."""

    column: Column
    parse: Numbers
    tally: Tally
    _values: GrowingArray = field(default_factory=lambda: GrowingArray(np.float32))
    _last_size: float = 0.0

    def add(self, cells: pa.Array, block: Block, rows: Sequence[int] | np.ndarray) -> None:
        """`rows` are the cells' rows in the block."""
        values = self.parse(cells)
        self.tally.rows += len(values)
        missing = np.flatnonzero(np.isnan(values))
        overflows = self._overflows(values)
        faults = {notes.OVERFLOW: overflows}
        if len(missing):
            text = numbers.as_text(cells.take(missing))
            is_blank, has_digit = numbers.matches(text, numbers.BLANK), numbers.matches(text, r"\pN")
            faults[notes.BLANK] = missing[is_blank]
            faults[notes.PLACEHOLDER] = missing[~is_blank & ~has_digit]
            faults[notes.NO_NUMBER] = missing[has_digit]
        for fault, places in faults.items():
            if len(places):
                cell = str(cells[int(places[0])].as_py() or "")
                self.tally.add(fault, len(places), block.place(rows[places[0]]), cell)
        if len(overflows):
            values = values.copy()
            values[overflows] = np.nan
        self._values.extend(_narrowed(values), widen=True)

    def _overflows(self, values: np.ndarray) -> np.ndarray:
        """The places of readings that jump to a register's limit. A counter, or a real load, gets there by degrees."""
        size = np.abs(values)
        # Few readings come near a limit, so most are ruled out by their whole part alone.
        near = np.flatnonzero(_IS_NEAR_A_LIMIT[np.fmin(size, len(_IS_NEAR_A_LIMIT) - 1).astype(np.intp)])
        suspects = near[_is_at_a_limit(size[near])]
        if not len(suspects) and len(size) and not np.isnan(size[-1]):
            self._last_size = size[-1]
            return suspects
        is_ordinary = ~np.isnan(size)
        is_ordinary[suspects] = False
        ordinary = np.flatnonzero(is_ordinary)
        # The first reading of all has none before it, and is held against the next.
        sizes = np.r_[self._last_size or (size[ordinary[0]] if len(ordinary) else 0), size[ordinary]]
        self._last_size = sizes[-1]
        return suspects[size[suspects] > 2 * sizes[np.searchsorted(ordinary, suspects)]]

    def take(self) -> np.ndarray:
        """The values gathered since the last call."""
        return self._values.take()
