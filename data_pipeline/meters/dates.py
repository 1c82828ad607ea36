"""The words around a clock time: its date, its half of the day and its zone."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

from data_pipeline.meters import zones

ORDERS = ("year-first", "day-first", "month-first")
_EPOCH = date(1970, 1, 1)
_LAST_YEAR = 2200
# How each month's name starts in English, German, Dutch, French, Spanish, Italian, Portuguese and the Nordic languages.
_MONTHS = (
    *("jan|ene|gen", "feb|fev", "mar|mrz|mrt|maa|maer", "apr|avr|abr", "may|mai|mei|mag|maj", "jun|juin|giu"),
    *("jul|juil|lug", "aug|aou|ago", "sep|set", "oct|okt|ott|out", "nov", "dec|dez|dic|des"),
)
_FILLERS = re.compile(r"t|st|nd|rd|th|at|of|de|um|uhr|kl|h|a|年|月|日")
_OFFSET = re.compile(r"(?:^|\s|GMT|UTC)([-+])(\d\d?):?(00|15|30|45)?(?![\d:])")
_HALF_DAY = re.compile(r"(?i)(?<![a-z])([ap])\.? ?m\b\.?")


@dataclass(frozen=True)
class Day:
    """`number` counts days from 1970. `half` is "a", "p" or empty. `offset_min` is east of UTC, if it is stated."""

    number: int
    half: str
    offset_min: int | None


def _month(word: str) -> int | None:
    plain = unicodedata.normalize("NFKD", word.lower()).encode("ascii", "ignore").decode()
    return next((number for number, start in enumerate(_MONTHS, 1) if re.match(start, plain)), None)


def names_month(text: str) -> bool:
    """Whether a date has a word for its month, and so only one order. `mar` before three numbers is a Tuesday."""
    has_word = any(map(_month, re.findall(r"[^\W\d_]+", text)))
    return has_word and not re.search(r"\d[-/.]\d\d?[-/.]\d+[ T,]+\d", text)


def _year_month_day(numbers: list[str], month: int | None, order: str) -> tuple[str, str, str] | None:
    if month and len(numbers) == 2:
        year, day = numbers if len(numbers[0]) == 4 else numbers[::-1]
        return year, str(month), day
    if len(numbers) == 1 and len(numbers[0]) in (6, 8):
        digits = numbers[0]
        cuts = (len(digits) - 4, len(digits) - 2) if order == "year-first" else (2, 4)
        numbers = [digits[: cuts[0]], digits[cuts[0] : cuts[1]], digits[cuts[1] :]]
    if len(numbers) != 3:
        return None
    first, second, third = numbers
    if order == "year-first" or len(first) == 4:
        return first, second, third
    return (third, second, first) if order == "day-first" else (third, first, second)


def _date(numbers: list[str], month: int | None, order: str) -> date | None:
    parts = _year_month_day(numbers, month, order)
    if parts is None or len(parts[0]) not in (2, 4) or max(map(len, parts[1:])) > 2:
        return None
    year, month, day = map(int, parts)
    if len(parts[0]) == 2:
        year += 2000 if year < 70 else 1900
    try:
        return date(year, month, day) if _EPOCH.year <= year < _LAST_YEAR else None
    except ValueError:
        return None


@lru_cache(maxsize=1 << 14)
def parse_day(before: str, after: str, order: str, zone: str | None) -> Day | None:
    """The day that the text before and after a clock time names, or None. `zone` settles an abbreviation."""
    # A zone's long name in brackets only repeats its offset.
    after = re.sub(r"(?<=\d) ?[(\[][^\d]*[)\]]", "", after)
    half = _HALF_DAY.search(after)
    after = _HALF_DAY.sub(" ", after)
    offset = _OFFSET.search(after)
    after = _OFFSET.sub(" ", after, count=1)

    month, abbreviation = None, None
    for place, word in enumerate(re.findall(r"[^\W\d_]+", before)):
        is_weekday = place == 0 and before.startswith(word)
        if not (_month(word) or is_weekday or _FILLERS.fullmatch(word.lower())):
            return None
        month = _month(word) or month
    for word in re.findall(r"[^\W\d_]+", after):
        if _month(word) and not month:
            month = _month(word)
        elif not _FILLERS.fullmatch(word.lower()):
            abbreviation = word
    day = _date(re.findall(r"[0-9]+", f"{before} {after}"), month, order)
    if day is None:
        return None

    offset_min = None
    if offset:
        offset_min = int(offset[1] + "1") * (60 * int(offset[2]) + int(offset[3] or 0))
    elif abbreviation:
        offset_min = zones.abbreviated_offset_min(abbreviation, day.year, zone)
    if (offset or abbreviation) and (offset_min is None or abs(offset_min) > zones.MAX_OFFSET_MIN):
        return None
    return Day((day - _EPOCH).days, half[1].lower() if half else "", offset_min)
