"""The ways in which times are written, each with a function that parses a whole column at once."""

import re
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Int

from data_pipeline.meters.dates import YEAR_FIRST, Day, parse_day
from data_pipeline.meters.numbers import NumberParser, as_text
from data_pipeline.meters.zones import HOUR_MS
from data_pipeline.recording import DAY_MS

# A spelling is a pattern that finds the time of day in a cell. The text before and after that stays the same all day,
# so `parse_day` has to parse it only once.
_MINUTE = r"(?P<minute>\d\d)"
_SECOND = r"(?P<second>\d\d)"
_COMPACT_CLOCK = rf"(?P<hour>\d\d){_MINUTE}(?:{_SECOND}(?P<fraction>[.,]\d+|\d{{3}})?)?(?P<after>|[ A-Za-z+-].*)$"
SPELLINGS = (
    # 8 Jan 2015 15:00:07.5
    rf"^(?P<before>|.*?\D)(?P<hour>\d\d?):{_MINUTE}(?::{_SECOND}(?P<fraction>[.,:]\d+)?)?(?P<after>:?|[^\d:].*)$",
    # 20150108T150007
    rf"^(?P<before>(?:\d{{8}}|\d{{4}}-\d\d-\d\d)[ T_-]?){_COMPACT_CLOCK}",
    # 150108150007
    rf"^(?P<before>\d{{6}}[ T_-]?){_COMPACT_CLOCK}",
    # 08.01.2015 15.00.07
    rf"^(?P<before>.*?\d[ T_,-]+)(?P<hour>\d\d?)[.h-]{_MINUTE}(?:[.m-]{_SECOND}(?P<fraction>[.,]\d+)?)?"
    r"(?P<after>|[ A-Za-z+].*)$",
)
_ISO_8601 = re.compile(r"(?P<date>\d{4}-\d\d-\d\d)[ T]\d\d:\d\d[\d:.]*(?P<offset>Z|[-+][\d:]+|)")
_SHORTEST_ISO_8601 = len("2015-01-08 15:00")

# A number is taken for a Unix time from 1998 until 2033 or next year. Digits that start with a year lie past that.
_FIRST_UNIX_MS = 9e11
_END_UNIX_MS = max(2e12, time.time() * 1000 + 366 * DAY_MS)
# A Unix time may be in seconds, milliseconds, microseconds or nanoseconds. These sizes lie between those four units.
_UNIX_UNIT_BOUNDS = (1e11, 1e14, 1e17)
_MS_PER_UNIX_UNIT = np.array([1e3, 1, 1e-3, 1e-6])
# A typed timestamp is believed until about the year 2190.
_END_TIMESTAMP_MS = 7e12

NO_OFFSET = np.iinfo(np.int16).min
_NO_DAY = Day(number=-1, half="", offset_min=None)


@dataclass(frozen=True)
class Times:
    """The times in a column of cells."""

    time_ms: Int[np.ndarray, "cells"]
    """A Unix time where the cell states its offset, and a wall clock's time elsewhere."""
    readable: Bool[np.ndarray, "cells"]
    """Which cells hold a time. The other fields mean nothing elsewhere."""
    offset_min: Int[np.ndarray, "cells"]
    """The minutes east of UTC that each cell states, or NO_OFFSET."""

    def rows(self, index: np.ndarray) -> "Times":
        """Return the times in these rows."""
        return Times(self.time_ms[index], self.readable[index], self.offset_min[index])

    def then(self, later: "Times") -> "Times":
        """Return these times followed by the later ones."""
        return Times(
            np.append(self.time_ms, later.time_ms),
            np.append(self.readable, later.readable),
            np.append(self.offset_min, later.offset_min),
        )


def from_unix(cells: pa.Array) -> Times:
    """Parse Unix times. The size of each number tells whether it is in seconds or in a finer unit."""
    values = NumberParser()(cells)
    time_ms = values * _MS_PER_UNIX_UNIT[np.searchsorted(_UNIX_UNIT_BOUNDS, values)]
    readable = (time_ms >= _FIRST_UNIX_MS) & (time_ms < _END_UNIX_MS)
    time_ms = np.rint(np.where(readable, time_ms, 0)).astype(np.int64)
    return Times(time_ms, readable, offset_min=np.zeros(len(cells), np.int16))


def from_timestamps(cells: pa.Array, offset_min: int) -> Times:
    """Convert a column of typed timestamps, all of which stated this offset."""
    in_milliseconds = cells.cast(pa.timestamp("ms", cells.type.tz), safe=False)
    time_ms = in_milliseconds.cast(pa.int64()).fill_null(-1).to_numpy()
    readable = (time_ms >= 0) & (time_ms < _END_TIMESTAMP_MS)
    return Times(time_ms, readable, offset_min=np.full(len(cells), offset_min, np.int16))


def from_iso(cells: pa.Array) -> Times:
    """Parse quickly, or raise ArrowInvalid unless every cell is in ISO 8601 and has the first cell's offset."""
    first = _ISO_8601.fullmatch(cells[0].as_py() or "")
    if not first:
        raise pa.ArrowInvalid
    day = parse_day(first["date"], first["offset"], YEAR_FIRST, None)
    # PyArrow would read a date alone as its midnight.
    if not day or pc.min(pc.binary_length(cells)).as_py() < _SHORTEST_ISO_8601:
        raise pa.ArrowInvalid
    if day.offset_min is None:
        return from_timestamps(cells.cast(pa.timestamp("ns")), NO_OFFSET)
    if not pc.all(pc.ends_with(cells, first["offset"])).as_py():
        raise pa.ArrowInvalid
    return from_timestamps(cells.cast(pa.timestamp("ns", "UTC")), day.offset_min)


def _whole_numbers(digits: pa.Array) -> Int[np.ndarray, "cells"]:
    """Parse strings of digits, in which the empty string is 0."""
    return pc.utf8_lpad(digits, 1, "0").cast(pa.int64()).to_numpy()


def _milliseconds(fractions: pa.Array) -> Int[np.ndarray, "cells"]:
    """Parse fractions of a second, such as `.5`, into whole milliseconds."""
    digits = pc.utf8_ltrim(fractions, ".,:")
    three_digits = pc.utf8_rpad(pc.utf8_slice_codeunits(digits, 0, 3), 3, "0")
    return three_digits.cast(pa.int64()).to_numpy()


def _on_days(
    days: Sequence[Day], day_index: np.ndarray, hour: np.ndarray, within_hour_ms: np.ndarray, is_valid: np.ndarray
) -> Times:
    """Add each cell's time of day to its day, which is `days[day_index]`."""
    day_number = np.array([day.number for day in days], np.int64)[day_index]
    is_am = np.array([day.half == "a" for day in days], bool)[day_index]
    is_pm = np.array([day.half == "p" for day in days], bool)[day_index]
    offsets_min = [NO_OFFSET if day.offset_min is None else day.offset_min for day in days]
    offset_min = np.array(offsets_min, np.int64)[day_index]

    hour_of_day = np.where(is_am | is_pm, hour % 12 + 12 * is_pm, hour)
    time_ms = day_number * DAY_MS + hour_of_day * HOUR_MS + within_hour_ms
    time_ms -= np.where(offset_min == NO_OFFSET, 0, offset_min) * 60_000
    return Times(time_ms, readable=is_valid & (day_number != _NO_DAY.number), offset_min=offset_min.astype(np.int16))


def from_text(cells: pa.Array, spelling: str, orders: Iterable[str], zone: str | None) -> dict[str, Times]:
    """Parse cells in one of the `SPELLINGS`, and return their times under each order of day, month and year."""
    if pa.types.is_floating(cells.type):
        cells = cells.cast(pa.int64(), safe=False)
    parts = pc.extract_regex(as_text(cells), spelling)
    hour = _whole_numbers(parts.field("hour"))
    minute = _whole_numbers(parts.field("minute"))
    second = _whole_numbers(parts.field("second"))
    within_hour_ms = (60 * minute + second) * 1000 + _milliseconds(parts.field("fraction"))
    # A leap second is valid, and so is 24:00 as the end of a day.
    is_end_of_day = (hour == 24) & (within_hour_ms == 0)
    is_valid = (minute < 60) & (second <= 60) & ((hour < 24) | is_end_of_day)

    day_texts = pc.binary_join_element_wise(parts.field("before"), parts.field("after"), "\n").dictionary_encode()
    distinct_texts = [text.split("\n", 1) for text in day_texts.dictionary.to_pylist()]
    by_order = {}
    for order in orders:
        days = [parse_day(before, after, order, zone) or _NO_DAY for before, after in distinct_texts]
        by_order[order] = _on_days(days, day_texts.indices.to_numpy(), hour, within_hour_ms, is_valid)
    return by_order
