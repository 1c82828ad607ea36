"""Gathers one column's cells into a series of raw readings, and counts every cell that held none."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pyarrow as pa
from jaxtyping import Bool, Float, Int

from data_pipeline.growing import GrowingArray
from data_pipeline.meters import notes, numbers
from data_pipeline.meters.headings import Column
from data_pipeline.meters.notes import Fault, Tally
from data_pipeline.meters.numbers import NumberParser
from data_pipeline.meters.rows import Block

# This is far beyond any real reading, and still safe to add up in single precision.
_LARGEST_VALUE = 1e20
# Values that fall in more than this share of the rows are not a running counter.
_MAX_COUNTER_FALL_SHARE = 0.1

# A meter's register that is full or unset reads its highest value, or one of the two below that. It may count in
# whole units, in tenths or in thousandths.
_REGISTER_BITS = (15, 16, 23, 24, 31, 32)
_BINARY_LIMITS = [(2**bits - less) / scale for bits, less, scale in product(_REGISTER_BITS, (0, 1, 2), (1, 10, 1000))]
_REGISTER_LIMITS = np.unique([9999, 99_999, 999_999, *_BINARY_LIMITS])
# A small negative power wraps round to just under the top of an unsigned register of 16 bits.
_LOWEST_WRAPPED = 65_000
_HIGHEST_WRAPPED = 65_536
# A Parquet file may hold its readings in single precision.
_LIMIT_TOLERANCE = 1e-7
# This is indexed by the whole part of a reading. The last entry, which is True, stands for all larger readings.
_IS_NEAR_A_LIMIT = np.isin(np.arange(10_000), _REGISTER_LIMITS.astype(int))
# A reading at a limit is an overflow only if it is more than this many times the reading before it.
_MIN_OVERFLOW_JUMP = 2


@dataclass(frozen=True)
class Series:
    """The readings of one column. The series of a wide table share one array of times."""

    column: Column
    time_ms: Int[np.ndarray, "readings"]
    values: Float[np.ndarray, "readings"]
    """The readings, in the column's own unit until they are converted to watts. They are NaN where there was none."""

    def rows(self, index: np.ndarray | slice) -> "Series":
        """Return the readings in these rows."""
        return replace(self, time_ms=self.time_ms[index], values=self.values[index])

    def then(self, later: "Series") -> "Series":
        """Return these readings followed by the later ones."""
        return replace(self, time_ms=np.r_[self.time_ms, later.time_ms], values=np.r_[self.values, later.values])

    def held_at(self, time_ms: Int[np.ndarray, "times"]) -> Float[np.ndarray, "times"]:
        """Return the latest reading at each of these times. Before the first reading, return that one."""
        rows = np.searchsorted(self.time_ms, time_ms, "right") - 1
        return self.values[np.maximum(rows, 0)]

    @property
    def is_blank(self) -> bool:
        """Whether the series has no reading at all."""
        return bool(np.isnan(self.values).all())


def _in_least_precision(values: Float[np.ndarray, "readings"]) -> Float[np.ndarray, "readings"]:
    """Convert to single precision, which halves the memory, unless that would round what may be a running counter."""
    single = np.clip(values, -_LARGEST_VALUE, _LARGEST_VALUE).astype(np.float32)
    fall_count = np.count_nonzero(values[1:] < values[:-1])
    if fall_count > _MAX_COUNTER_FALL_SHARE * len(values) or np.array_equal(single, values, equal_nan=True):
        return single
    return values


def _is_at_a_limit(magnitude: Float[np.ndarray, "readings"]) -> Bool[np.ndarray, "readings"]:
    limit_index = np.searchsorted(_REGISTER_LIMITS, magnitude * (1 - _LIMIT_TOLERANCE))
    nearest_limit = _REGISTER_LIMITS.take(limit_index, mode="clip")
    equals_limit = np.abs(magnitude - nearest_limit) <= _LIMIT_TOLERANCE * nearest_limit
    is_wrapped = (magnitude >= _LOWEST_WRAPPED) & (magnitude <= _HIGHEST_WRAPPED)
    return equals_limit | is_wrapped


def _why_missing(cells: pa.Array, missing: Int[np.ndarray, "missing"]) -> dict[Fault, np.ndarray]:
    """Sort the indices of cells that gave no number by their fault."""
    if len(missing) == 0:
        return {}
    text = numbers.as_text(cells.take(missing))
    is_blank = numbers.matches(text, numbers.BLANK)
    has_digit = numbers.matches(text, r"\pN")
    return {
        notes.BLANK: missing[is_blank],
        notes.PLACEHOLDER: missing[~is_blank & ~has_digit],
        notes.NO_NUMBER: missing[has_digit],
    }


class Collector:
    """Gathers the values of one series, a block at a time. Its `tally` counts the cells that were left out."""

    def __init__(self, column: Column, parse: NumberParser) -> None:
        self.column = column
        self.tally = Tally(column.heading)
        self._parse = parse
        self._values = GrowingArray(np.float32)
        self._last_magnitude = 0.0

    def add(self, cells: pa.Array, block: Block, rows: Int[np.ndarray, "cells"]) -> None:
        """Parse and keep these cells. `rows` says which row of the block each one is from."""
        values = self._parse(cells)
        overflows = self._find_overflows(values)
        faults = {notes.OVERFLOW: overflows} | _why_missing(cells, np.flatnonzero(np.isnan(values)))
        self.tally.rows += len(values)
        for fault, indices in faults.items():
            if len(indices):
                first = int(indices[0])
                self.tally.add(fault, len(indices), block.place(rows[first]), str(cells[first].as_py() or ""))
        if len(overflows):
            values = values.copy()
            values[overflows] = np.nan
        self._values.extend(_in_least_precision(values), widen=True)

    def _find_overflows(self, values: Float[np.ndarray, "readings"]) -> Int[np.ndarray, "overflows"]:
        """Return the indices of readings that jump to a register's limit. A counter or a load gets there by degrees."""
        magnitude = np.abs(values)
        # Few readings come near a limit, so most are ruled out by their whole part alone.
        whole_part = np.fmin(magnitude, len(_IS_NEAR_A_LIMIT) - 1).astype(np.intp)
        near_limit = np.flatnonzero(_IS_NEAR_A_LIMIT[whole_part])
        at_limit = near_limit[_is_at_a_limit(magnitude[near_limit])]
        if len(at_limit) == 0 and len(magnitude) and not np.isnan(magnitude[-1]):
            self._last_magnitude = magnitude[-1]
            return at_limit

        is_ordinary = ~np.isnan(magnitude)
        is_ordinary[at_limit] = False
        ordinary = np.flatnonzero(is_ordinary)
        before_block = self._last_magnitude
        if not before_block and len(ordinary):
            # The first reading of all has none before it, so it is compared with the next ordinary one.
            before_block = magnitude[ordinary[0]]
        ordinary_magnitudes = np.r_[before_block, magnitude[ordinary]]
        self._last_magnitude = ordinary_magnitudes[-1]
        previous_magnitude = ordinary_magnitudes[np.searchsorted(ordinary, at_limit)]
        return at_limit[magnitude[at_limit] > _MIN_OVERFLOW_JUMP * previous_magnitude]

    def take(self) -> Float[np.ndarray, "readings"]:
        """Return the values that have been gathered since the last call."""
        return self._values.take()
