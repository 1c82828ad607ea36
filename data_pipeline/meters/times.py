"""Parses a column of times, however they are spelt, into milliseconds since 1970.

A date such as 01/02/03 can be read in three *orders*: year first, day first or month first. The parser keeps the
orders that the column has not ruled out, and refuses a date on which they disagree.
"""

import re
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Int

from data_pipeline.errors import InputError
from data_pipeline.meters.dates import ORDERS, YEAR_FIRST, names_month
from data_pipeline.meters.numbers import as_text, is_text
from data_pipeline.meters.spellings import NO_OFFSET, SPELLINGS, Times, from_iso, from_text, from_timestamps, from_unix
from data_pipeline.meters.zones import HOUR_MS
from data_pipeline.recording import DAY_MS

# This is a cheap first test of whether a text could hold a time.
HAS_TIME = re.compile(
    r"1(\D\d{3}){3}"  # Unix seconds in groups of three digits
    r"|\d:\d\d"  # A time of day with a colon
    r"|\d[ T_,;\t-]+\d\d?[.h-]\d\d"  # A date, and then a time of day such as 15.30 or 15h30
    r"|(?:^|[^\d.])\d{9}"  # A Unix time, or a date and a time with nothing between their digits
    r"|\d{6}[ T_,;\t-]\d{4}"  # A compact date, and then a compact time of day
    r"|\d[eE]\+?(0?9|1\d)"  # A Unix time in scientific notation
)
REMEDY = "Write times as 2015-01-08 15:00:00, or as Unix seconds."
# Besides the patterns in SPELLINGS, a column's spelling may be one of these.
UNIX = "unix"
TYPED = "typed"

# Ten digits may be Unix seconds or yymmddhhmm. Among this many Unix times, some would have a 60th minute.
_CELLS_TO_RULE_OUT_UNIX = 100
_CELLS_TO_TEST_FOR_TIMES = 20
_CELLS_TO_TEST_FOR_ORDER = 100
_MAX_OFFSET_SAMPLES = 500
# An order is not ruled out by this many unreadable dates, which may be torn lines.
_MAX_TORN_DATES = 2
# A date that starts with a whole year has only one order, and so has a Dutch meter's time stamp.
_SURELY_YEAR_FIRST = re.compile(r"\W*\d{4}\D\d\d?\D\d\d?\D|\d{12}[SW]$")


def _midnights_crossed(times: Times) -> int:
    """Count the midnights through which the readings run on without a break."""
    time_ms = times.time_ms[times.readable]
    changes_day = np.diff(time_ms // DAY_MS) != 0
    is_close = np.abs(np.diff(time_ms)) < HOUR_MS
    return int((changes_day & is_close).sum())


def _is_in_the_past(times: Times) -> bool:
    tomorrow_ms = time.time() * 1000 + DAY_MS
    return bool(np.median(times.time_ms[times.readable]) < tomorrow_ms)


def _fitting_orders(by_order: dict[str, Times]) -> tuple[str, ...]:
    """Return the orders that fit a column, given its times under each order.

    An order is ruled out if it makes dates impossible, if it breaks up readings that run on through midnight under
    another order, or if it puts them in the future and another order does not.
    """
    readable_counts = {order: times.readable.sum() for order, times in by_order.items()}
    most = max(readable_counts.values())
    if most == 0:
        return tuple(by_order)
    enough = max(most - _MAX_TORN_DATES, most / 2)
    orders = [order for order, count in readable_counts.items() if count >= enough]

    midnights = {order: _midnights_crossed(by_order[order]) for order in orders}
    orders = [order for order in orders if midnights[order] == max(midnights.values())]

    past_orders = [order for order in orders if _is_in_the_past(by_order[order])]
    return tuple(past_orders or orders)


def _orders_agree(by_order: dict[str, Times]) -> bool:
    """Return whether every cell that can be read in the first order and in another gives the same time in both."""
    first, *others = by_order.values()
    for other in others:
        differs = (first.time_ms != other.time_ms) & first.readable & other.readable
        if differs.any():
            return False
    return True


def _ambiguity_error(cells: pa.Array, by_order: dict[str, Times]) -> InputError:
    readable_in_all = np.logical_and.reduce([times.readable for times in by_order.values()])
    row = int(readable_in_all.argmax())
    choices = []
    for order, times in by_order.items():
        day = np.datetime64(int(times.time_ms[row]), "ms").astype("datetime64[D]")
        choices.append(f"--dates {order} ({day})")
    return InputError(
        f"the date in {str(cells[row])!r} can be read in more than one order. Give {' or '.join(choices)}."
    )


def _has_one_order(cells: pa.Array) -> bool:
    """Return whether most dates start with a whole year or name their month."""
    examples = [cell for cell in as_text(cells[:_CELLS_TO_TEST_FOR_ORDER]).to_pylist() if cell]
    unambiguous = [cell for cell in examples if _SURELY_YEAR_FIRST.match(cell) or names_month(cell)]
    return len(unambiguous) > len(examples) / 2


@dataclass
class TimeParser:
    """Parses one column of times, a block of cells at a time."""

    spelling: str
    """UNIX, TYPED for a column of timestamps, or one of the patterns in `SPELLINGS`."""
    zoned: bool
    """Whether the cells fix their own offset from UTC. Otherwise they are the times on a wall clock."""
    zone: str | None = None
    """The zone of a typed column, or the user's zone, which settles abbreviations."""
    orders: tuple[str, ...] = ORDERS
    """The orders that the column's dates could still have."""
    offsets_min: dict[int, int] = field(default_factory=dict)
    """The offset, in minutes, that the cells stated at some Unix milliseconds, including both sides of each change."""
    _latest: Times | None = None

    @classmethod
    def for_column(cls, head: pa.Array, zone: str | None = None) -> "TimeParser | None":
        """Return the parser that reads most of a column's first cells, or None if it reads under half of them."""
        if pa.types.is_timestamp(head.type):
            return cls(TYPED, zoned=head.type.tz is not None, zone=head.type.tz)
        text = as_text(head)
        sample = text[:: max(len(text) // _CELLS_TO_TEST_FOR_TIMES, 1)]
        if not any(HAS_TIME.search(cell) for cell in sample.to_pylist()):
            return None
        head = head.filter(pc.not_equal(text, ""))

        unix_count = 0 if pa.types.is_temporal(head.type) else int(from_unix(head).readable.sum())
        best = cls(UNIX, zoned=True)
        best_count: float = unix_count
        if len(head) >= _CELLS_TO_RULE_OUT_UNIX and len(head.unique()) > len(head) / 2:
            # So many cells do not all fit a compact date by chance, so a spelling wins if it ties with Unix time.
            best_count -= 0.5
        for spelling in SPELLINGS:
            for times in from_text(head, spelling, ORDERS, zone).values():
                count = int(times.readable.sum())
                if count > max(best_count, 0):
                    states_offset = times.offset_min[times.readable] != NO_OFFSET
                    best = cls(spelling, zoned=bool(states_offset.mean() > 0.5), zone=zone)
                    best_count = count
            if best_count == len(head):
                break
        if max(best_count, unix_count) < len(head) / 2:
            return None
        return best

    def settle_order(self, blocks: Iterable[pa.Array]) -> None:
        """Read on through the column's blocks until only one order is left, or the column ends."""
        if self.spelling not in SPELLINGS or len(self.orders) == 1:
            return
        for cells in blocks:
            if _has_one_order(cells):
                self.orders = (YEAR_FIRST,)
            else:
                self.orders = _fitting_orders(from_text(cells, self.spelling, self.orders, self.zone))
            if len(self.orders) == 1:
                return

    def __call__(self, cells: pa.Array) -> tuple[Int[np.ndarray, "cells"], Bool[np.ndarray, "cells"]]:
        """Return the times in milliseconds, and which cells hold one. Unless `zoned`, they are a wall clock's times."""
        if self.spelling not in SPELLINGS:
            times = from_unix(cells) if self.spelling == UNIX else from_timestamps(cells, offset_min=0)
            return times.time_ms, times.readable
        if is_text(cells) and not pc.min(pc.binary_length(cells)).as_py():
            return self._parse_filled_cells(cells)

        times = self._parse_text(cells)
        states_offset = times.offset_min != NO_OFFSET
        readable = times.readable & (states_offset == self.zoned)
        if self.zoned and readable.any():
            self._remember_offsets(times.time_ms[readable], times.offset_min[readable])
        return times.time_ms, readable

    def _parse_filled_cells(self, cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """Parse around the empty cells, which would keep the whole block from the fast ISO 8601 parser."""
        time_ms = np.zeros(len(cells), np.int64)
        readable = np.zeros(len(cells), bool)
        filled = np.flatnonzero(pc.binary_length(cells).fill_null(0).to_numpy())
        if len(filled):
            time_ms[filled], readable[filled] = self(cells.take(filled))
        return time_ms, readable

    def could_read(self, cells: pa.Array) -> Bool[np.ndarray, "cells"]:
        """Return which cells hold a time in at least one of the orders that are left."""
        if self.spelling not in SPELLINGS:
            _, readable = self(cells)
            return readable
        by_order = from_text(cells, self.spelling, self.orders, self.zone)
        return np.logical_or.reduce([times.readable for times in by_order.values()])

    def _parse_text(self, cells: pa.Array) -> Times:
        if is_text(cells) and len(cells):
            with suppress(pa.ArrowInvalid):
                return from_iso(cells)
        by_order = from_text(cells, self.spelling, self.orders, self.zone)
        if self._latest and not _orders_agree(by_order):
            # A stream that started on 02/02 learns its order at the first midnight.
            self.orders = _fitting_orders({order: self._latest.then(times) for order, times in by_order.items()})
            by_order = {order: by_order[order] for order in self.orders}
        if not _orders_agree(by_order):
            raise _ambiguity_error(cells, by_order)
        times = by_order[self.orders[0]]
        if times.readable.any():
            self._latest = times.rows(np.flatnonzero(times.readable)[-1:])
        return times

    def _remember_offsets(self, time_ms: np.ndarray, offset_min: np.ndarray) -> None:
        """Keep the offsets of the first row, of the last row, and of the rows on both sides of each change."""
        if len(self.offsets_min) >= _MAX_OFFSET_SAMPLES:
            return
        before_changes = np.flatnonzero(np.diff(offset_min))[:_MAX_OFFSET_SAMPLES]
        rows = np.r_[0, before_changes, before_changes + 1, -1]
        self.offsets_min.update(zip(time_ms[rows].tolist(), offset_min[rows].tolist(), strict=True))
