"""`refit/20:2015-01-01..2015-01-10`: which rows of which house."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from datetime import date
from itertools import combinations

import numpy as np

from data_pipeline import cache
from data_pipeline.errors import InputError
from data_pipeline.recording import DAY_MS, Recording
from data_pipeline.sources.house import House
from data_pipeline.sources.redd import SEGMENT_SPACING_MS

_RANGES = "2015-01-01..2015-01-10, 80%..100% or, for REDD's segment files, seg0..seg2"


def day(time_ms: int) -> str:
    return str(np.datetime64(int(time_ms), "ms").astype("datetime64[D]"))


def find_house(houses: Sequence[House], spec: str) -> tuple[House, str]:
    """The house that `spec` names, and the range after the colon. A lone house needs no name."""
    name, _, extent = spec.partition(":")
    found = [house for house in houses if name.lower() in (house.name.lower(), house.id.lower())]
    if len(found) == 1:
        return found[0], extent
    if found:
        raise InputError(f"House {name} could be {' or '.join(h.name for h in found)}. Name the data set too.")
    if len(houses) == 1 and re.search(r"\.\.|^\d{4}-\d\d-\d\d$", name):
        return houses[0], name
    one_set = len({house.dataset for house in houses}) == 1
    names = ", ".join(house.id if one_set else house.name for house in houses)
    raise InputError(f"There is no house {name} in the data. Choose from: {names}.")


def _row(house: House, recording: Recording, bound: str, last: bool) -> int:
    """The row at which a range begins or, with `last`, before which it ends. Both ends are included."""
    if not bound:
        return len(recording) if last else 0
    if match := re.fullmatch(r"(100|\d\d?(\.\d+)?)%", bound):
        return round(len(recording) * float(match[1]) / 100)
    if not house.dated:
        if match := re.fullmatch(r"seg(\d{1,4})", bound):
            return int(np.searchsorted(recording.time_ms, (int(match[1]) + last) * SEGMENT_SPACING_MS))
        raise InputError(f"House {house.name} has no dates. Choose segments (seg0..seg2) or shares (0%..80%).")
    try:
        days = (date.fromisoformat(bound) - date(1970, 1, 1)).days
    except ValueError:
        raise InputError(f"'{bound}' is no date or share of house {house.name}. Write {_RANGES}.") from None
    return int(np.searchsorted(recording.time_ms, (days + last) * DAY_MS))


def available(recording: Recording) -> str:
    """The stretches of days that hold data, written as ranges."""
    days = np.unique(recording.time_ms // DAY_MS)
    stretches = np.split(days, np.flatnonzero(np.diff(days) > 1) + 1) if len(days) else []
    longest = sorted(sorted(stretches, key=len)[-6:], key=min)
    text = ", ".join(f"{day(days[0] * DAY_MS)}..{day(days[-1] * DAY_MS)}" for days in longest)
    return (text or "no valid reading") + (" and shorter stretches" if len(stretches) > 6 else "")


def select(houses: Sequence[House], spec: str, period_s: float | None) -> Recording:
    house, extent = find_house(houses, spec)
    recording = cache.load(house, period_s)
    first, dots, last = extent.partition("..")
    start = _row(house, recording, first, last=False)
    stop = _row(house, recording, last if dots else first, last=True)
    if start >= stop:
        has = f" It has {available(recording)}." if house.dated else ""
        raise InputError(f"House {house.name} has no data in {extent or 'its files'}.{has}")
    return recording.rows(slice(start, stop))


def span(recording: Recording) -> tuple[str, int, int]:
    """The house, the time at which the first sample begins and the time at which the last one ends."""
    end_ms = int(recording.time_ms[-1]) + round(recording.period_s * 1000)
    return recording.house, int(recording.time_ms[0]), end_ms


def overlap(a: Sequence, b: Sequence) -> bool:
    """Whether two spans share any time in one house."""
    return a[0] == b[0] and a[1] < b[2] and b[1] < a[2]


def check_disjoint(splits: Mapping[str, Sequence[Recording]]) -> None:
    spans = [(role, span(part)) for role, parts in splits.items() for part in parts]
    for (role_a, a), (role_b, b) in combinations(spans, 2):
        if overlap(a, b):
            where = f"twice in --{role_a}" if role_a == role_b else f"in both --{role_a} and --{role_b}"
            raise InputError(
                f"The splits overlap: the same samples of house {a[0]} are {where}. "
                "Use different houses, or ranges that do not meet, such as HOUSE:0%..80% and HOUSE:80%..100%."
            )


def fingerprint(parts: Sequence[Recording]) -> str:
    """A digest of the samples themselves, so that moving the files does not change it."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(repr((part.house, float(part.period_s), part.appliances)).encode())
        for array in (part.time_ms, part.aggregate_w, np.nan_to_num(part.appliance_w, nan=-1)):
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:32]
