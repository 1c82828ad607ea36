"""The one parser of times: a column of cells, however they are spelt, to milliseconds since 1970."""

import re
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from data_pipeline.errors import InputError
from data_pipeline.meters.dates import ORDERS, parse_day
from data_pipeline.meters.numbers import Numbers, as_text, is_text
from data_pipeline.meters.zones import HOUR_MS
from data_pipeline.recording import DAY_MS

# A cheap first test of whether some text could hold a time.
HAS_TIME = re.compile(
    r"1(\D\d{3}){3}|\d:\d\d|\d[ T_,;\t-]+\d\d?[.h-]\d\d|(?:^|[^\d.])\d{9}|\d{6}[ T_,;\t-]\d{4}|\d[eE]\+?(0?9|1\d)"
)
REMEDY = "Write times as 2015-01-08 15:00:00, or as Unix seconds."
UNIX, TYPED = "unix", "typed"

# Each spelling finds the clock time in a cell. What stands before and after it repeats all day, and is parsed once.
_MINUTE, _SECOND = r"(?P<minute>\d\d)", r"(?P<second>\d\d)"
_COMPACT_CLOCK = rf"(?P<hour>\d\d){_MINUTE}(?:{_SECOND}(?P<fraction>[.,]\d+|\d{{3}})?)?(?P<after>|[ A-Za-z+-].*)$"
_COLONS = rf"^(?P<before>|.*?\D)(?P<hour>\d\d?):{_MINUTE}(?::{_SECOND}(?P<fraction>[.,:]\d+)?)?(?P<after>:?|[^\d:].*)$"
_SPELLINGS = (
    _COLONS,
    rf"^(?P<before>(?:\d{{8}}|\d{{4}}-\d\d-\d\d)[ T_-]?){_COMPACT_CLOCK}",
    rf"^(?P<before>\d{{6}}[ T_-]?){_COMPACT_CLOCK}",
    rf"^(?P<before>.*?\d[ T_,-]+)(?P<hour>\d\d?)[.h-]{_MINUTE}(?:[.m-]{_SECOND}(?P<fraction>[.,]\d+)?)?"
    r"(?P<after>|[ A-Za-z+].*)$",
)
# Unix times are believed from 1998 until 2033 or next year. Digits that start with a year lie past that.
_UNIX_RANGE_S = (9e8, max(2e9, time.time() + 366 * 86_400))
# Ten digits may be Unix seconds or yymmddhhmm. Among this many Unix times, some would have a 60th minute.
_CELLS_TO_RULE_OUT_UNIX = 100
_NO_OFFSET = np.iinfo(np.int16).min
_MAX_OFFSET_SAMPLES = 500


class Times(NamedTuple):
    """Where a cell states its offset, `time_ms` is a Unix time. Elsewhere it is the wall clock's."""

    time_ms: np.ndarray
    readable: np.ndarray
    offset_min: np.ndarray


def _from_unix(cells: pa.Array) -> Times:
    """Seconds, milliseconds, microseconds and nanoseconds are each a thousand times apart, so size tells them."""
    numbers = Numbers(separator=",")(cells)
    time_ms = numbers * np.array([1e3, 1, 1e-3, 1e-6])[np.searchsorted([1e11, 1e14, 1e17], numbers)]
    readable = (time_ms >= _UNIX_RANGE_S[0] * 1000) & (time_ms < _UNIX_RANGE_S[1] * 1000)
    return Times(np.rint(np.where(readable, time_ms, 0)).astype(np.int64), readable, np.zeros(len(cells), np.int16))


def _from_timestamps(cells: pa.Array, offset_min: int) -> Times:
    time_ms = cells.cast(pa.timestamp("ms", cells.type.tz), safe=False).cast(pa.int64()).fill_null(-1).to_numpy()
    return Times(time_ms, (time_ms >= 0) & (time_ms < 7e12), np.full(len(cells), offset_min, np.int16))


def _from_iso(cells: pa.Array) -> Times:
    """The fast way. Raises ArrowInvalid unless every cell is ISO 8601, with the first one's offset."""
    first = re.fullmatch(r"(\d{4}-\d\d-\d\d)[ T]\d\d:\d\d[\d:.]*(Z|[-+][\d:]+|)", cells[0].as_py() or "")
    day = parse_day(first[1], first[2], ORDERS[0], None) if first else None
    if not (first and day) or pc.min(pc.binary_length(cells)).as_py() < len("2015-01-08 15:00"):
        raise pa.ArrowInvalid
    if day.offset_min is None:
        return _from_timestamps(cells.cast(pa.timestamp("ns")), _NO_OFFSET)
    if not pc.all(pc.ends_with(cells, first[2])).as_py():
        raise pa.ArrowInvalid
    return _from_timestamps(cells.cast(pa.timestamp("ns", "UTC")), day.offset_min)


def _from_text(cells: pa.Array, spelling: str, orders: Iterable[str], zone: str | None) -> dict[str, Times]:
    """The times under each order of day, month and year."""
    if pa.types.is_floating(cells.type):
        cells = cells.cast(pa.int64(), safe=False)
    parts = pc.extract_regex(as_text(cells), spelling)
    hour, minute, second = (
        pc.utf8_lpad(parts.field(name), 1, "0").cast(pa.int64()).to_numpy() for name in ("hour", "minute", "second")
    )
    fraction = pc.utf8_rpad(pc.utf8_slice_codeunits(pc.utf8_ltrim(parts.field("fraction"), ".,:"), 0, 3), 3, "0")
    within_hour_ms = (60 * minute + second) * 1000 + fraction.cast(pa.int64()).to_numpy()
    on_the_clock = (minute < 60) & (second <= 60) & ((hour < 24) | (hour == 24) & (within_hour_ms == 0))
    around = pc.binary_join_element_wise(parts.field("before"), parts.field("after"), "\n").dictionary_encode()
    texts = [text.split("\n", 1) for text in around.dictionary.to_pylist()]

    by_order = {}
    for order in orders:
        days = [parse_day(before, after, order, zone) for before, after in texts]
        facts = [
            (day.number, day.half == "a", day.half == "p", _NO_OFFSET if day.offset_min is None else day.offset_min)
            if day
            else (-1, 0, 0, _NO_OFFSET)
            for day in days
        ]
        number, is_am, is_pm, offset_min = np.array(facts, np.int64).reshape(-1, 4)[around.indices.to_numpy()].T
        hour_of_day = np.where(is_am | is_pm, hour % 12 + 12 * is_pm, hour)
        time_ms = number * DAY_MS + hour_of_day * HOUR_MS + within_hour_ms
        time_ms -= np.where(offset_min == _NO_OFFSET, 0, offset_min) * 60_000
        by_order[order] = Times(time_ms, on_the_clock & (number >= 0), offset_min.astype(np.int16))
    return by_order


def _midnights_crossed(times: Times) -> int:
    time_ms = times.time_ms[times.readable]
    return int(((np.diff(time_ms // DAY_MS) != 0) & (np.abs(np.diff(time_ms)) < HOUR_MS)).sum())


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

    @classmethod
    def of(cls, head: pa.Array, zone: str | None = None) -> "Clock | None":
        """The clock for a column that starts with these cells. None unless half of the filled ones are times."""
        if pa.types.is_timestamp(head.type):
            return cls(TYPED, head.type.tz is not None, head.type.tz)
        text = as_text(head)
        head = head.filter(pc.not_equal(text, ""))
        if not any(HAS_TIME.search(cell) for cell in text[:: max(len(text) // 20, 1)].to_pylist()):
            return None
        unix_count = _from_unix(head).readable.sum() if is_text(head) or not pa.types.is_temporal(head.type) else 0
        best, best_count = cls(UNIX, True), unix_count
        if len(head) >= _CELLS_TO_RULE_OUT_UNIX and len(head.unique()) > len(head) / 2:
            best_count -= 0.5
        for spelling in _SPELLINGS:
            for times in _from_text(head, spelling, ORDERS, zone).values():
                if times.readable.sum() > max(best_count, 0):
                    zoned = (times.offset_min[times.readable] != _NO_OFFSET).mean() > 0.5
                    best, best_count = cls(spelling, bool(zoned), zone), times.readable.sum()
            if best_count == len(head):
                break
        return best if 2 * max(best_count, unix_count) >= len(head) else None

    def settle_order(self, blocks: Iterable[pa.Array]) -> None:
        """Reads on until one order of day, month and year is left.

        An order is ruled out if it makes dates impossible, if it breaks readings that run on through midnight
        under another order, or if it alone puts them in the future.
        """
        for cells in blocks if self.spelling in _SPELLINGS and len(self.orders) > 1 else ():
            if re.match(r"\d{4}\D\d\d?\D\d\d?\D|.*[A-Za-z]{3}.*:", str(cells[len(cells) // 2])):
                by_order = _from_text(cells[:1000], self.spelling, self.orders, self.zone)
                if self._agree(by_order) and all(times.readable.any() for times in by_order.values()):
                    self.orders = self.orders[:1]
                    return
            by_order = _from_text(cells, self.spelling, self.orders, self.zone)
            if re.fullmatch(r"\d{12}[SW]", str(cells[len(cells) // 2])):
                by_order = {"year-first": by_order["year-first"]}
            # A torn line or two must not decide.
            most = max(times.readable.sum() for times in by_order.values())
            orders = [order for order, times in by_order.items() if times.readable.sum() >= max(most - 2, most / 2)]
            crossed = {order: _midnights_crossed(by_order[order]) for order in orders}
            orders = [order for order in orders if crossed[order] == max(crossed.values())]
            tomorrow_ms = time.time() * 1000 + DAY_MS
            past = [order for order in orders if np.median(by_order[order].time_ms) < tomorrow_ms]
            self.orders = tuple(past or orders)
            if len(self.orders) == 1:
                return

    @staticmethod
    def _agree(by_order: dict[str, Times]) -> bool:
        first, *others = by_order.values()
        return not any(((first.time_ms != other.time_ms) & first.readable & other.readable).any() for other in others)

    def __call__(self, cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """The times, and which cells hold one. Unless `zoned`, they are the wall clock's."""
        if self.spelling == UNIX:
            return _from_unix(cells)[:2]
        if self.spelling == TYPED:
            return _from_timestamps(cells, 0)[:2]
        times = self._parse_text(cells)
        readable = times.readable & ((times.offset_min != _NO_OFFSET) == self.zoned)
        if self.zoned and readable.any():
            self._note_offsets(times.time_ms[readable], times.offset_min[readable])
        return times.time_ms, readable

    def could_read(self, cells: pa.Array) -> np.ndarray:
        """Which cells hold a time under some order of day, month and year."""
        if self.spelling not in _SPELLINGS:
            return self(cells)[1]
        by_order = _from_text(cells, self.spelling, self.orders, self.zone)
        return np.logical_or.reduce([times.readable for times in by_order.values()])

    def _parse_text(self, cells: pa.Array) -> Times:
        if is_text(cells) and len(cells):
            with suppress(pa.ArrowInvalid):
                return _from_iso(cells)
        by_order = _from_text(cells, self.spelling, self.orders, self.zone)
        if not self._agree(by_order):
            row = int(np.logical_and.reduce([times.readable for times in by_order.values()]).argmax())
            choices = " or ".join(
                f"--dates {order} ({np.datetime64(int(times.time_ms[row]), 'ms').astype('datetime64[D]')})"
                for order, times in by_order.items()
            )
            raise InputError(f"the date in {str(cells[row])!r} can be read in more than one order. Give {choices}.")
        return by_order[self.orders[0]]

    def _note_offsets(self, time_ms: np.ndarray, offset_min: np.ndarray) -> None:
        changes = np.flatnonzero(np.diff(offset_min))[:_MAX_OFFSET_SAMPLES]
        if len(self.offsets_min) < _MAX_OFFSET_SAMPLES:
            rows = np.r_[0, changes, changes + 1, -1]
            self.offsets_min.update(zip(time_ms[rows].tolist(), offset_min[rows].tolist(), strict=True))
