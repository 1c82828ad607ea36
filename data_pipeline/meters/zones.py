"""Finds time zones by their names, abbreviations and offsets, and converts wall-clock times to Unix times."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
from jaxtyping import Int

from data_pipeline.errors import InputError

HOUR_MS = 3_600_000
MAX_OFFSET_MIN = 14 * 60
ZONELESS = "The times state no zone, so they are taken as UTC (--timezone)."

# Dutch and Belgian meters end a time with S in summer and W in winter.
_FIXED_OFFSETS_MIN = {"Z": 0, "UTC": 0, "GMT": 0, "S": 120, "W": 60, "MESZ": 120, "MEZ": 60}
_WRITTEN_OFFSET = re.compile(r"(?i)(?:UTC|GMT)? ?([-+])(0?\d|1[0-4])(?::?(00|30|45))?")
# A heading may state its zone in brackets, or end in an offset such as UTC+1.
_ZONE_IN_HEADING = re.compile(r"[(\[]([^()\[\]]{3,40})[)\]]|(?i:(?<![a-z])((?:UTC|GMT)(?:[-+][\d:]+)?)$)")
# One of these months has summer time and the other winter time, in either hemisphere.
_JANUARY_AND_JULY = (1, 7)
# Clocks only ever change on a quarter of an hour.
_QUARTER_HOUR_MS = HOUR_MS // 4


@cache
def _zone_names() -> list[str]:
    return sorted(available_timezones())


def offset_in_minutes(sign: str, hours: str, minutes: str | None) -> int:
    """Return the minutes east of UTC that the parts of an offset such as -03:30 stand for."""
    size_min = 60 * int(hours) + int(minutes or 0)
    return -size_min if sign == "-" else size_min


def fixed_zone(offset_min: int) -> str:
    """Return the name of the zone that always has this offset, such as `UTC+01:00`."""
    if offset_min == 0:
        return "UTC"
    sign = "-" if offset_min < 0 else "+"
    hours, minutes = divmod(abs(offset_min), 60)
    return f"UTC{sign}{hours:02}:{minutes:02}"


def find_zone(name: str) -> str | None:
    """Return the zone that has this name in any letter case, or that an offset such as `UTC+1` stands for."""
    offset = _WRITTEN_OFFSET.fullmatch(name)
    if offset:
        return fixed_zone(offset_in_minutes(*offset.groups()))
    for zone in _zone_names():
        if zone.lower() == name.lower():
            return zone
    return None


def flagged_zone(flag: str | None) -> str | None:
    """Return the zone that the user gave with `--timezone`, or None if they gave none."""
    if not flag:
        return None
    zone = find_zone(flag)
    if zone is None:
        raise InputError(f"--timezone {flag} is no time zone. Write one such as Europe/London.")
    return zone


def zone_in_heading(heading: str) -> str | None:
    """Return the zone that the time column's heading states, if it states one."""
    match = _ZONE_IN_HEADING.search(unicodedata.normalize("NFKC", heading))
    if not match:
        return None
    return find_zone(match[1] or match[2])


def _offsets_called(abbreviation: str, year: int, zone_names: Iterable[str]) -> set[int]:
    """Return the offsets, in minutes, that any of these zones calls by this abbreviation in this year."""
    offsets_min = set()
    for name in zone_names:
        for month in _JANUARY_AND_JULY:
            moment = datetime(year, month, 15, tzinfo=ZoneInfo(name))
            if moment.tzname() == abbreviation:
                offset = moment.utcoffset() or timedelta()
                offsets_min.add(offset // timedelta(minutes=1))
    return offsets_min


@cache
def abbreviated_offset_min(abbreviation: str, year: int, zone: str | None) -> int | None:
    """Return the offset that an abbreviation such as BST has in `zone` or else anywhere, or None if it has none."""
    abbreviation = abbreviation.upper()
    if abbreviation in _FIXED_OFFSETS_MIN:
        return _FIXED_OFFSETS_MIN[abbreviation]
    offsets_min = set()
    if zone and zone in _zone_names():
        offsets_min = _offsets_called(abbreviation, year, [zone])
    if not offsets_min:
        offsets_min = _offsets_called(abbreviation, year, _zone_names())
    if len(offsets_min) > 1:
        raise InputError(f"{abbreviation} stands for several time zones. Give --timezone, such as America/Chicago.")
    return offsets_min.pop() if offsets_min else None


def _has_offsets(zone: ZoneInfo, offsets_min: Mapping[int, int]) -> bool:
    for time_ms, offset_min in offsets_min.items():
        if datetime.fromtimestamp(time_ms / 1000, zone).utcoffset() != timedelta(minutes=offset_min):
            return False
    return True


def zone_with_offsets(offsets_min: Mapping[int, int]) -> str:
    """Return a zone that has these offsets at these Unix milliseconds, or else the commonest offset's fixed zone."""
    counts = Counter(offsets_min.values())
    if len(counts) > 1:
        for name in _zone_names():
            if _has_offsets(ZoneInfo(name), offsets_min):
                return name
    commonest_min, _ = counts.most_common(1)[0]
    return fixed_zone(commonest_min)


def possible_unix_times(
    wall_ms: Int[np.ndarray, "times"], zone: str
) -> tuple[Int[np.ndarray, "times"], Int[np.ndarray, "times"]]:
    """Return the earlier and the later Unix time, in milliseconds, that each wall-clock time can stand for.

    The two differ only in the hour that is repeated when the clocks go back in autumn.
    """
    # pandas is slow at this, so it converts each quarter of an hour once.
    quarters_ms = np.unique(wall_ms // _QUARTER_HOUR_MS) * _QUARTER_HOUR_MS
    quarters = pd.to_datetime(quarters_ms, unit="ms")
    as_summer = quarters.tz_localize(zone, ambiguous=np.full(len(quarters), True), nonexistent="NaT")
    as_winter = quarters.tz_localize(zone, ambiguous=np.full(len(quarters), False), nonexistent="NaT")
    if as_summer.hasnans:
        raise InputError(
            f"{quarters[as_summer.isna()][0]} never happened in {zone}, as the clocks went forward. "
            "If the logger keeps winter time, give its offset, such as --timezone UTC+1."
        )
    summer_shift_ms = as_summer.as_unit("ms").asi8 - quarters_ms
    winter_shift_ms = as_winter.as_unit("ms").asi8 - quarters_ms

    quarter = np.searchsorted(quarters_ms, wall_ms, "right") - 1
    earlier_ms = wall_ms + np.minimum(summer_shift_ms, winter_shift_ms)[quarter]
    later_ms = wall_ms + np.maximum(summer_shift_ms, winter_shift_ms)[quarter]
    return earlier_ms, later_ms
