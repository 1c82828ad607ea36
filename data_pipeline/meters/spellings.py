"""The ways in which a time is written, each parsed for a whole column at once."""

import re
import time
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from data_pipeline.meters.dates import ORDERS, parse_day
from data_pipeline.meters.numbers import Numbers, as_text
from data_pipeline.meters.zones import HOUR_MS
from data_pipeline.recording import DAY_MS

# Each spelling finds the clock time in a cell. What stands before and after it repeats all day, and is parsed once.
_MINUTE, _SECOND = r"(?P<minute>\d\d)", r"(?P<second>\d\d)"
_COMPACT_CLOCK = rf"(?P<hour>\d\d){_MINUTE}(?:{_SECOND}(?P<fraction>[.,]\d+|\d{{3}})?)?(?P<after>|[ A-Za-z+-].*)$"
_COLONS = rf"^(?P<before>|.*?\D)(?P<hour>\d\d?):{_MINUTE}(?::{_SECOND}(?P<fraction>[.,:]\d+)?)?(?P<after>:?|[^\d:].*)$"
SPELLINGS = (
    _COLONS,
    rf"^(?P<before>(?:\d{{8}}|\d{{4}}-\d\d-\d\d)[ T_-]?){_COMPACT_CLOCK}",
    rf"^(?P<before>\d{{6}}[ T_-]?){_COMPACT_CLOCK}",
    rf"^(?P<before>.*?\d[ T_,-]+)(?P<hour>\d\d?)[.h-]{_MINUTE}(?:[.m-]{_SECOND}(?P<fraction>[.,]\d+)?)?"
    r"(?P<after>|[ A-Za-z+].*)$",
)
# Unix times are believed from 1998 until 2033 or next year. Digits that start with a year lie past that.
_UNIX_RANGE_S = (9e8, max(2e9, time.time() + 366 * 86_400))
NO_OFFSET = np.iinfo(np.int16).min


class Times(NamedTuple):
    """Where a cell states its offset, `time_ms` is a Unix time. Elsewhere it is the wall clock's."""

    time_ms: np.ndarray
    readable: np.ndarray
    offset_min: np.ndarray


def from_unix(cells: pa.Array) -> Times:
    """Seconds, milliseconds, microseconds and nanoseconds are each a thousand times apart, so size tells them."""
    numbers = Numbers(separator=",")(cells)
    time_ms = numbers * np.array([1e3, 1, 1e-3, 1e-6])[np.searchsorted([1e11, 1e14, 1e17], numbers)]
    readable = (time_ms >= _UNIX_RANGE_S[0] * 1000) & (time_ms < _UNIX_RANGE_S[1] * 1000)
    return Times(np.rint(np.where(readable, time_ms, 0)).astype(np.int64), readable, np.zeros(len(cells), np.int16))


def from_timestamps(cells: pa.Array, offset_min: int) -> Times:
    time_ms = cells.cast(pa.timestamp("ms", cells.type.tz), safe=False).cast(pa.int64()).fill_null(-1).to_numpy()
    return Times(time_ms, (time_ms >= 0) & (time_ms < 7e12), np.full(len(cells), offset_min, np.int16))


def from_iso(cells: pa.Array) -> Times:
    """The fast way. Raises ArrowInvalid unless every cell is ISO 8601, with the first one's offset."""
    first = re.fullmatch(r"(\d{4}-\d\d-\d\d)[ T]\d\d:\d\d[\d:.]*(Z|[-+][\d:]+|)", cells[0].as_py() or "")
    day = parse_day(first[1], first[2], ORDERS[0], None) if first else None
    if not (first and day) or pc.min(pc.binary_length(cells)).as_py() < len("2015-01-08 15:00"):
        raise pa.ArrowInvalid
    if day.offset_min is None:
        return from_timestamps(cells.cast(pa.timestamp("ns")), NO_OFFSET)
    if not pc.all(pc.ends_with(cells, first[2])).as_py():
        raise pa.ArrowInvalid
    return from_timestamps(cells.cast(pa.timestamp("ns", "UTC")), day.offset_min)


def from_text(cells: pa.Array, spelling: str, orders: Iterable[str], zone: str | None) -> dict[str, Times]:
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
            (day.number, day.half == "a", day.half == "p", NO_OFFSET if day.offset_min is None else day.offset_min)
            if day
            else (-1, 0, 0, NO_OFFSET)
            for day in days
        ]
        number, is_am, is_pm, offset_min = np.array(facts, np.int64).reshape(-1, 4)[around.indices.to_numpy()].T
        hour_of_day = np.where(is_am | is_pm, hour % 12 + 12 * is_pm, hour)
        time_ms = number * DAY_MS + hour_of_day * HOUR_MS + within_hour_ms
        time_ms -= np.where(offset_min == NO_OFFSET, 0, offset_min) * 60_000
        by_order[order] = Times(time_ms, on_the_clock & (number >= 0), offset_min.astype(np.int16))
    return by_order
