"""The one parser of times: a column of cells, however they are spelt, to milliseconds since 1970."""

import re
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from data_pipeline.errors import InputError
from data_pipeline.meters.dates import ORDERS, names_month
from data_pipeline.meters.numbers import as_text, is_text
from data_pipeline.meters.spellings import NO_OFFSET, SPELLINGS, Times, from_iso, from_text, from_timestamps, from_unix
from data_pipeline.meters.zones import HOUR_MS
from data_pipeline.recording import DAY_MS

# A cheap first test of whether some text could hold a time.
HAS_TIME = re.compile(
    r"1(\D\d{3}){3}|\d:\d\d|\d[ T_,;\t-]+\d\d?[.h-]\d\d|(?:^|[^\d.])\d{9}|\d{6}[ T_,;\t-]\d{4}|\d[eE]\+?(0?9|1\d)"
)
REMEDY = "Write times as 2015-01-08 15:00:00, or as Unix seconds."
UNIX, TYPED = "unix", "typed"

# Ten digits may be Unix seconds or yymmddhhmm. Among this many Unix times, some would have a 60th minute.
_CELLS_TO_RULE_OUT_UNIX = 100
_MAX_OFFSET_SAMPLES = 500
_EXAMPLES = 100
# A date that starts with a whole year has one order, and so has a Dutch meter's stamp.
_YEAR_FIRST = re.compile(r"\W*\d{4}\D\d\d?\D\d\d?\D|\d{12}[SW]$")


def _midnights_crossed(times: Times) -> int:
    time_ms = times.time_ms[times.readable]
    return int(((np.diff(time_ms // DAY_MS) != 0) & (np.abs(np.diff(time_ms)) < HOUR_MS)).sum())


def _fitting_orders(by_order: dict[str, Times]) -> tuple[str, ...]:
    """An order is ruled out if it makes dates impossible, if it breaks readings that run on through midnight under
    another order, or if it puts them in the future where another does not.
    """
    counts = {order: times.readable.sum() for order, times in by_order.items()}
    most = max(counts.values())
    if not most:
        return tuple(by_order)
    # A torn line or two must not decide.
    orders = [order for order, count in counts.items() if count >= max(most - 2, most / 2)]
    crossed = {order: _midnights_crossed(by_order[order]) for order in orders}
    orders = [order for order in orders if crossed[order] == max(crossed.values())]
    middles_ms = {order: np.median(by_order[order].time_ms[by_order[order].readable]) for order in orders}
    return tuple([order for order in orders if middles_ms[order] < time.time() * 1000 + DAY_MS] or orders)


def _agree(by_order: dict[str, Times]) -> bool:
    first, *others = by_order.values()
    return not any(((first.time_ms != other.time_ms) & first.readable & other.readable).any() for other in others)


@dataclass
class Clock:
    """Parses one column of times. `orders` are the orders of day, month and year that its dates could still have.

    `offsets_min` gathers the offset that was stated at some Unix milliseconds, among them both sides of each change.
    """

    spelling: str
    zoned: bool
    zone: str | None = None
    orders: tuple[str, ...] = ORDERS
    offsets_min: dict[int, int] = field(default_factory=dict)
    _latest: Times | None = None

    @classmethod
    def of(cls, head: pa.Array, zone: str | None = None) -> "Clock | None":
        """The clock for a column that starts with these cells. None unless half of the filled ones are times."""
        if pa.types.is_timestamp(head.type):
            return cls(TYPED, head.type.tz is not None, head.type.tz)
        text = as_text(head)
        head = head.filter(pc.not_equal(text, ""))
        if not any(HAS_TIME.search(cell) for cell in text[:: max(len(text) // 20, 1)].to_pylist()):
            return None
        unix_count = from_unix(head).readable.sum() if is_text(head) or not pa.types.is_temporal(head.type) else 0
        best, best_count = cls(UNIX, True), unix_count
        if len(head) >= _CELLS_TO_RULE_OUT_UNIX and len(head.unique()) > len(head) / 2:
            # So many cells do not all fit a compact date by chance, so one that fits as well as Unix time wins.
            best_count -= 0.5
        for spelling in SPELLINGS:
            for times in from_text(head, spelling, ORDERS, zone).values():
                if times.readable.sum() > max(best_count, 0):
                    zoned = (times.offset_min[times.readable] != NO_OFFSET).mean() > 0.5
                    best, best_count = cls(spelling, bool(zoned), zone), times.readable.sum()
            if best_count == len(head):
                break
        return best if 2 * max(best_count, unix_count) >= len(head) else None

    def settle_order(self, blocks: Iterable[pa.Array]) -> None:
        """Reads on until one order of day, month and year is left, or the column ends."""
        if self.spelling not in SPELLINGS or len(self.orders) == 1:
            return
        for cells in blocks:
            examples = [cell for cell in as_text(cells[:_EXAMPLES]).to_pylist() if cell]
            if sum(bool(_YEAR_FIRST.match(cell)) or names_month(cell) for cell in examples) > len(examples) / 2:
                self.orders = ORDERS[:1]
            else:
                self.orders = _fitting_orders(from_text(cells, self.spelling, self.orders, self.zone))
            if len(self.orders) == 1:
                return

    def __call__(self, cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """The times, and which cells hold one. Unless `zoned`, they are the wall clock's."""
        if self.spelling == UNIX:
            return from_unix(cells)[:2]
        if self.spelling == TYPED:
            return from_timestamps(cells, 0)[:2]
        if is_text(cells) and not pc.min(pc.binary_length(cells)).as_py():
            return self._around_empty_cells(cells)
        times = self._parse_text(cells)
        readable = times.readable & ((times.offset_min != NO_OFFSET) == self.zoned)
        if self.zoned and readable.any():
            self._note_offsets(times.time_ms[readable], times.offset_min[readable])
        return times.time_ms, readable

    def _around_empty_cells(self, cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """Empty rows would otherwise keep a column from the fast way."""
        time_ms, readable = np.zeros(len(cells), np.int64), np.zeros(len(cells), bool)
        filled = np.flatnonzero(pc.binary_length(cells).fill_null(0).to_numpy())
        if len(filled):
            time_ms[filled], readable[filled] = self(cells.take(filled))
        return time_ms, readable

    def could_read(self, cells: pa.Array) -> np.ndarray:
        """Which cells hold a time under some order of day, month and year."""
        if self.spelling not in SPELLINGS:
            return self(cells)[1]
        by_order = from_text(cells, self.spelling, self.orders, self.zone)
        return np.logical_or.reduce([times.readable for times in by_order.values()])

    def _parse_text(self, cells: pa.Array) -> Times:
        if is_text(cells) and len(cells):
            with suppress(pa.ArrowInvalid):
                return from_iso(cells)
        by_order = from_text(cells, self.spelling, self.orders, self.zone)
        if not _agree(by_order) and self._latest:
            # A stream that started on 02/02 learns the order at its first midnight.
            since_latest = {order: Times(*map(np.append, self._latest, times)) for order, times in by_order.items()}
            self.orders = _fitting_orders(since_latest)
            by_order = {order: by_order[order] for order in self.orders}
        if not _agree(by_order):
            row = int(np.logical_and.reduce([times.readable for times in by_order.values()]).argmax())
            choices = " or ".join(
                f"--dates {order} ({np.datetime64(int(times.time_ms[row]), 'ms').astype('datetime64[D]')})"
                for order, times in by_order.items()
            )
            raise InputError(f"the date in {str(cells[row])!r} can be read in more than one order. Give {choices}.")
        times = by_order[self.orders[0]]
        if times.readable.any():
            self._latest = Times(*(values[times.readable][-1:] for values in times))
        return times

    def _note_offsets(self, time_ms: np.ndarray, offset_min: np.ndarray) -> None:
        changes = np.flatnonzero(np.diff(offset_min))[:_MAX_OFFSET_SAMPLES]
        if len(self.offsets_min) < _MAX_OFFSET_SAMPLES:
            rows = np.r_[0, changes, changes + 1, -1]
            self.offsets_min.update(zip(time_ms[rows].tolist(), offset_min[rows].tolist(), strict=True))
