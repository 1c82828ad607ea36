"""Time zones: their names and abbreviations, and wall-clock times as Unix times."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from data_pipeline.errors import InputError

HOUR_MS = 3_600_000
MAX_OFFSET_MIN = 14 * 60
ZONELESS = "The times state no zone, so they are taken as UTC (--timezone)."
# Dutch and Belgian meters end a time with S in summer and W in winter.
_OFFSETS_MIN = {"Z": 0, "UTC": 0, "GMT": 0, "S": 120, "W": 60, "MESZ": 120, "MEZ": 60}


@cache
def _zone_names() -> list[str]:
    return sorted(available_timezones())


def fixed_zone(offset_min: int) -> str:
    hours, minutes = divmod(abs(offset_min), 60)
    return f"UTC{'-' if offset_min < 0 else '+'}{hours:02}:{minutes:02}" if offset_min else "UTC"


def find_zone(name: str) -> str | None:
    """The zone of this name in any letter case, or of an offset such as `UTC+1`."""
    if offset := re.fullmatch(r"(?i)(?:UTC|GMT)? ?([-+])(0?\d|1[0-4])(?::?(00|30|45))?", name):
        return fixed_zone(int(offset[1] + "1") * (60 * int(offset[2]) + int(offset[3] or 0)))
    return next((zone for zone in _zone_names() if zone.lower() == name.lower()), None)


def stated_zone(heading: str, flag: str | None) -> str | None:
    """The zone that the flag gives, or that the time column's heading states."""
    if flag:
        zone = find_zone(flag)
        if zone is None:
            raise InputError(f"--timezone {flag} is no time zone. Write one such as Europe/London.")
        return zone
    heading = unicodedata.normalize("NFKC", heading)
    stated = re.search(r"[(\[]([^()\[\]]{3,40})[)\]]|(?i:(?<![a-z])((?:UTC|GMT)(?:[-+][\d:]+)?)$)", heading)
    return find_zone(stated[1] or stated[2]) if stated else None


def _offsets_called(abbreviation: str, year: int, names: Iterable[str]) -> set[int]:
    moments = (datetime(year, month, 15, tzinfo=ZoneInfo(name)) for name in names for month in (1, 7))
    offsets = (moment.utcoffset() or timedelta() for moment in moments if moment.tzname() == abbreviation)
    return {offset // timedelta(minutes=1) for offset in offsets}


@cache
def abbreviated_offset_min(abbreviation: str, year: int, zone: str | None) -> int | None:
    """What an abbreviation such as BST means in `zone`, or else anywhere. None if it is no zone's."""
    abbreviation = abbreviation.upper()
    if abbreviation in _OFFSETS_MIN:
        return _OFFSETS_MIN[abbreviation]
    offsets = _offsets_called(abbreviation, year, [zone] if zone in _zone_names() else [])
    offsets = offsets or _offsets_called(abbreviation, year, _zone_names())
    if len(offsets) > 1:
        raise InputError(f"{abbreviation} stands for several time zones. Give --timezone, such as America/Chicago.")
    return offsets.pop() if offsets else None


def zone_with_offsets(offsets_min: Mapping[int, int]) -> str:
    """A zone that has these offsets at these Unix milliseconds. Where none has, the commonest offset serves."""
    counts = Counter(offsets_min.values())
    for name in _zone_names() if len(counts) > 1 else ():
        zone = ZoneInfo(name)
        if all(
            datetime.fromtimestamp(time_ms / 1000, zone).utcoffset() == timedelta(minutes=offset_min)
            for time_ms, offset_min in offsets_min.items()
        ):
            return name
    return fixed_zone(counts.most_common(1)[0][0])


def meanings(wall_ms: np.ndarray, zone: str) -> tuple[np.ndarray, np.ndarray]:
    """The earlier and the later Unix time of each wall-clock time. They differ in the hour that autumn repeats."""
    quarter_ms = HOUR_MS // 4
    quarters_ms = np.unique(wall_ms // quarter_ms) * quarter_ms
    wall = pd.to_datetime(quarters_ms, unit="ms")
    summer, winter = (wall.tz_localize(zone, np.full(len(wall), is_summer), "NaT") for is_summer in (True, False))
    if summer.hasnans:
        raise InputError(
            f"{wall[summer.isna()][0]} never happened in {zone}, as the clocks went forward. "
            "If the logger keeps winter time, give its offset, such as --timezone UTC+1."
        )
    shifts_ms = np.sort([summer.as_unit("ms").asi8 - quarters_ms, winter.as_unit("ms").asi8 - quarters_ms], axis=0)
    quarter = np.searchsorted(quarters_ms, wall_ms, "right") - 1
    return wall_ms + shifts_ms[0][quarter], wall_ms + shifts_ms[1][quarter]
