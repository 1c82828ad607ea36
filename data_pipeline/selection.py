"""Chooses the samples of a split from a *spec*, such as `refit/20:2015-01-01..2015-01-10`.

A spec is a house, with an optional range after a colon. The ends of a range are dates, shares such as `80%`, or
REDD's segment files such as `seg2`.
"""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from itertools import combinations
from typing import NamedTuple

import numpy as np

from data_pipeline import cache
from data_pipeline.errors import InputError
from data_pipeline.recording import DAY_MS, Recording
from data_pipeline.sources.house import House
from data_pipeline.sources.redd import SEGMENT_SPACING_MS

_RANGE_EXAMPLES = "2015-01-01..2015-01-10, 80%..100% or, for REDD's segment files, seg0..seg2"
_LOOKS_LIKE_RANGE = re.compile(r"\.\.|^\d{4}-\d\d-\d\d$")
_PERCENTAGE = re.compile(r"(100|\d\d?(\.\d+)?)%")
_SEGMENT_FILE = re.compile(r"seg(\d{1,4})")
_EPOCH = date(1970, 1, 1)
_MAX_LISTED_STRETCHES = 6
_FINGERPRINT_LENGTH = 32


class Span(NamedTuple):
    """The time that a recording covers, from the start of its first sample to the end of its last."""

    house: str
    start_ms: int
    end_ms: int

    def overlaps(self, other: "Span") -> bool:
        """Return whether the two spans share any time in one house."""
        return self.house == other.house and self.start_ms < other.end_ms and other.start_ms < self.end_ms


def span(recording: Recording) -> Span:
    """Return the house and the time that a recording covers, gaps included."""
    start_ms = int(recording.time_ms[0])
    end_ms = int(recording.time_ms[-1]) + recording.period_ms
    return Span(recording.house, start_ms, end_ms)


def day(time_ms: int | np.integer) -> str:
    """Return the UTC date of a Unix time, written as 2015-01-31."""
    return str(np.datetime64(int(time_ms), "ms").astype("datetime64[D]"))


def available(recording: Recording) -> str:
    """Describe the longest stretches of consecutive days that hold data, as ranges of dates in time order."""
    days = np.unique(recording.time_ms // DAY_MS)
    if len(days) == 0:
        return "no valid reading"
    stretches = np.split(days, np.flatnonzero(np.diff(days) > 1) + 1)
    longest = sorted(stretches, key=len)[-_MAX_LISTED_STRETCHES:]
    longest.sort(key=lambda stretch: stretch[0])
    text = ", ".join(f"{day(stretch[0] * DAY_MS)}..{day(stretch[-1] * DAY_MS)}" for stretch in longest)
    if len(stretches) > len(longest):
        text += " and shorter stretches"
    return text


def find_house(houses: Sequence[House], spec: str) -> tuple[House, str]:
    """Return the house that a spec names, and the text of its range. A lone house does not have to be named."""
    name, _, range_text = spec.partition(":")
    matching = [house for house in houses if name.lower() in (house.name.lower(), house.id.lower())]
    if len(matching) == 1:
        return matching[0], range_text
    if matching:
        candidates = " or ".join(house.name for house in matching)
        raise InputError(f"House {name} could be {candidates}. Name the data set too.")
    if len(houses) == 1 and _LOOKS_LIKE_RANGE.search(name):
        return houses[0], name

    is_one_dataset = len({house.dataset for house in houses}) == 1
    choices = ", ".join(house.id if is_one_dataset else house.name for house in houses)
    raise InputError(f"There is no house {name} in the data. Choose from: {choices}.")


def _bound_ms(house: House, bound: str) -> tuple[int, int]:
    """Return the times at which a date, or one of REDD's segment files, starts and ends."""
    if not house.dated:
        segment_file = _SEGMENT_FILE.fullmatch(bound)
        if not segment_file:
            raise InputError(f"House {house.name} has no dates. Choose segments (seg0..seg2) or shares (0%..80%).")
        start_ms = int(segment_file[1]) * SEGMENT_SPACING_MS
        return start_ms, start_ms + SEGMENT_SPACING_MS
    try:
        start_ms = (date.fromisoformat(bound) - _EPOCH).days * DAY_MS
    except ValueError:
        raise InputError(f"'{bound}' is no date or share of house {house.name}. Write {_RANGE_EXAMPLES}.") from None
    return start_ms, start_ms + DAY_MS


def _row_at(house: House, recording: Recording, bound: str, is_end: bool) -> int:
    """Return the first row of a range that starts at `bound` or, with `is_end`, the row after one that ends there."""
    if not bound:
        return len(recording) if is_end else 0
    percentage = _PERCENTAGE.fullmatch(bound)
    if percentage:
        return round(len(recording) * float(percentage[1]) / 100)
    start_ms, end_ms = _bound_ms(house, bound)
    return int(np.searchsorted(recording.time_ms, end_ms if is_end else start_ms))


def select(houses: Sequence[House], spec: str, period_s: float | None) -> Recording:
    """Return the samples that a spec names, at `period_s` or at the house's own period. Both ends are included."""
    house, range_text = find_house(houses, spec)
    recording = cache.load(house, period_s)
    if ".." in range_text:
        first, last = range_text.split("..", 1)
    else:
        first = last = range_text
    start = _row_at(house, recording, first, is_end=False)
    stop = _row_at(house, recording, last, is_end=True)
    if start >= stop:
        message = f"House {house.name} has no data in {range_text or 'its files'}."
        if house.dated:
            message += f" It has {available(recording)}."
        raise InputError(message)
    return recording.rows(slice(start, stop))


def check_disjoint(splits: Mapping[str, Sequence[Recording]]) -> None:
    """Raise an InputError if any two parts share samples. The keys are the splits' names, such as `train`."""
    spans = []
    for split, parts in splits.items():
        spans += [(split, span(part)) for part in parts]
    for (split_a, span_a), (split_b, span_b) in combinations(spans, 2):
        if span_a.overlaps(span_b):
            where = f"twice in --{split_a}" if split_a == split_b else f"in both --{split_a} and --{split_b}"
            raise InputError(
                f"The splits overlap: the same samples of house {span_a.house} are {where}. "
                "Use different houses, or ranges that do not meet, such as HOUSE:0%..80% and HOUSE:80%..100%."
            )


def fingerprint(parts: Iterable[Recording]) -> str:
    """Return a digest of the samples themselves, which moving their files does not change.

    Stored runs are identified by it, so the way in which it is computed must not change.
    """
    digest = hashlib.sha256()
    for part in parts:
        digest.update(repr((part.house, float(part.period_s), part.appliances)).encode())
        # NaN has many bit patterns, so it is replaced by one number.
        appliance_w = np.nan_to_num(part.appliance_w, nan=-1)
        for array in (part.time_ms, part.aggregate_w, appliance_w):
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:_FINGERPRINT_LENGTH]
