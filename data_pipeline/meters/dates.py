"""Parses the text around a time of day: its date, its AM or PM, and its zone."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

from data_pipeline.meters import zones

YEAR_FIRST = "year-first"
DAY_FIRST = "day-first"
MONTH_FIRST = "month-first"
ORDERS = (YEAR_FIRST, DAY_FIRST, MONTH_FIRST)

_EPOCH = date(1970, 1, 1)
_END_YEAR = 2200
# These match the start of each month's name in English, German, Dutch, French, Spanish, Italian, Portuguese and the
# Nordic languages.
_MONTHS = (
    "jan|ene|gen",
    "feb|fev",
    "mar|mrz|mrt|maa|maer",
    "apr|avr|abr",
    "may|mai|mei|mag|maj",
    "jun|juin|giu",
    "jul|juil|lug",
    "aug|aou|ago",
    "sep|set",
    "oct|okt|ott|out",
    "nov",
    "dec|dez|dic|des",
)
_WORD = re.compile(r"[^\W\d_]+")
# These words may stand in a date, as in `1st of May at 15:00`, and add nothing to it.
_FILLERS = re.compile(r"t|st|nd|rd|th|at|of|de|um|uhr|kl|h|a|年|月|日")
_OFFSET = re.compile(r"(?:^|\s|GMT|UTC)([-+])(\d\d?):?(00|15|30|45)?(?![\d:])")
_AM_OR_PM = re.compile(r"(?i)(?<![a-z])([ap])\.? ?m\b\.?")
_LONG_ZONE_NAME = re.compile(r"(?<=\d) ?[(\[][^\d]*[)\]]")
_NUMERIC_DATE = re.compile(r"\d[-/.]\d\d?[-/.]\d+[ T,]+\d")
_COMPACT_DATE_LENGTHS = (len("150108"), len("20150108"))


@dataclass(frozen=True)
class Day:
    """What the text around a time of day says."""

    number: int
    """The date, in days since 1970."""
    half: str
    """This is `a` for AM, `p` for PM, and empty for a 24-hour clock."""
    offset_min: int | None
    """The minutes east of UTC, if the text states them."""


def _month(word: str) -> int | None:
    """Return the number of the month that a word names, if it names one."""
    without_accents = unicodedata.normalize("NFKD", word.lower()).encode("ascii", "ignore").decode()
    for number, pattern in enumerate(_MONTHS, start=1):
        if re.match(pattern, without_accents):
            return number
    return None


def names_month(text: str) -> bool:
    """Return whether a date has a word for its month. Before three numbers, `mar` is a Tuesday and not March."""
    has_month_word = any(_month(word) for word in _WORD.findall(text))
    return has_month_word and not _NUMERIC_DATE.search(text)


def _year_month_day(numbers: list[str], named_month: int | None, order: str) -> tuple[str, str, str] | None:
    """Sort the numbers in a date into its year, its month and its day. A first number of four digits is the year."""
    if named_month and len(numbers) == 2:
        year, day = numbers if len(numbers[0]) == 4 else reversed(numbers)
        return year, str(named_month), day
    if len(numbers) == 1 and len(numbers[0]) in _COMPACT_DATE_LENGTHS:
        (digits,) = numbers
        if order == YEAR_FIRST:
            numbers = [digits[:-4], digits[-4:-2], digits[-2:]]
        else:
            numbers = [digits[:2], digits[2:4], digits[4:]]
    if len(numbers) != 3:
        return None
    if order == YEAR_FIRST or len(numbers[0]) == 4:
        year, month, day = numbers
    elif order == DAY_FIRST:
        day, month, year = numbers
    else:
        month, day, year = numbers
    return year, month, day


def _date(numbers: list[str], named_month: int | None, order: str) -> date | None:
    """Return the date that these numbers make in this order, or None if they make none."""
    parts = _year_month_day(numbers, named_month, order)
    if parts is None:
        return None
    year_digits, month_digits, day_digits = parts
    if len(year_digits) not in (2, 4) or len(month_digits) > 2 or len(day_digits) > 2:
        return None
    year = int(year_digits)
    if len(year_digits) == 2:
        # A year of two digits lies between 1970 and 2069.
        year = _EPOCH.year + (year - _EPOCH.year) % 100
    if not _EPOCH.year <= year < _END_YEAR:
        return None
    try:
        return date(year, int(month_digits), int(day_digits))
    except ValueError:
        return None


@lru_cache(maxsize=16_384)
def parse_day(before: str, after: str, order: str, zone: str | None) -> Day | None:
    """Parse the text before and after a time of day, or return None if it names no day.

    `zone` is the user's time zone, which settles an abbreviation that several zones share.
    """
    # A zone's long name in brackets only repeats its offset.
    after = _LONG_ZONE_NAME.sub("", after)
    am_or_pm = _AM_OR_PM.search(after)
    after = _AM_OR_PM.sub(" ", after)
    offset = _OFFSET.search(after)
    after = _OFFSET.sub(" ", after, count=1)

    month = None
    for index, word in enumerate(_WORD.findall(before)):
        could_be_weekday = index == 0 and before.startswith(word)
        if _month(word):
            month = _month(word)
        elif not could_be_weekday and not _FILLERS.fullmatch(word.lower()):
            return None
    abbreviation = None
    for word in _WORD.findall(after):
        if _month(word) and not month:
            month = _month(word)
        elif not _FILLERS.fullmatch(word.lower()):
            abbreviation = word

    day = _date(re.findall(r"[0-9]+", f"{before} {after}"), month, order)
    if day is None:
        return None

    offset_min = None
    if offset:
        offset_min = zones.offset_in_minutes(*offset.groups())
    elif abbreviation:
        offset_min = zones.abbreviated_offset_min(abbreviation, day.year, zone)
        if offset_min is None:
            return None
    if offset_min is not None and abs(offset_min) > zones.MAX_OFFSET_MIN:
        return None
    half = am_or_pm[1].lower() if am_or_pm else ""
    return Day((day - _EPOCH).days, half, offset_min)
