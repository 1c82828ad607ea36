"""Which columns of a table hold its times."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from data_pipeline.errors import InputError
from data_pipeline.meters import headings, loggers
from data_pipeline.meters.notes import listed
from data_pipeline.meters.numbers import as_text, matches
from data_pipeline.meters.times import HAS_TIME, REMEDY, UNIX, Clock

_CLOCK_ALONE = r"^T?(\d\d?:\d\d[\d:.,]*|\d\d?[.-]\d\d[.-]\d\d|\d{6}) ?[A-Za-z. ]{0,6}([-+][\d:]+)?$"
# `date` writes a time as up to seven words, which a file with spaces between its cells splits.
_MAX_WORDS = 7
_SAMPLE_ROWS = 200
_MAX_CLOCK_COLUMNS = 3
# The headings that are preferred where several columns hold times, best first.
_PREFERRED = ("unix", "timestamp", "datetime", "time", "ts", ".*(start|from|begin).*")


@dataclass(frozen=True)
class TimeColumns:
    """One column, or several whose cells are joined, such as a date and a clock time. The rest describes its head."""

    positions: tuple[int, ...]
    clock: Clock
    varies: bool
    is_bare_number: bool


def joined(parts: Sequence[pa.Array]) -> pa.Array:
    return parts[0] if len(parts) == 1 else pc.binary_join_element_wise(*map(as_text, parts), " ")


def _with_date(head: Sequence[pa.Array], at: int) -> list[tuple[int, ...]]:
    """The sets of columns that could complete the clock times in column `at`, the longest first."""
    near = range(max(at - _MAX_WORDS + 1, 0), min(at + _MAX_WORDS, len(head)))
    runs = [tuple(range(first, last + 1)) for first, last in combinations(near, 2) if first <= at <= last]
    long_runs = sorted((run for run in runs if 2 < len(run) <= _MAX_WORDS), key=len, reverse=True)
    # The nearest column comes first, and of two that are as near, the one on the left.
    neighbours = sorted((other for other in near if other != at), key=lambda other: (abs(other - at), other))
    return long_runs + [(other, at) for other in neighbours]


def find_times(head: Sequence[pa.Array], zone: str | None = None) -> list[TimeColumns]:
    """Every column, or set of columns, whose first cells read as times."""
    step = max(len(head[0]) // _SAMPLE_ROWS, 1)
    head = [cells[::step] for cells in head]
    is_clock = [not pa.types.is_timestamp(c.type) and matches(as_text(c), _CLOCK_ALONE).mean() > 0.5 for c in head]
    # Six digits may be a clock time or a count, so clock times with colons are tried first.
    clocks = sorted(np.flatnonzero(is_clock).tolist(), key=lambda at: ":" not in str(head[at][0]))[:_MAX_CLOCK_COLUMNS]
    candidates = []
    for at, cells in enumerate(head):
        options: list[tuple[int, ...]] = [(at,)]
        if is_clock[at]:
            options = _with_date(head, at) if at in clocks else []
        elif not (pa.types.is_timestamp(cells.type) or matches(as_text(cells), HAS_TIME.pattern).any()):
            continue
        for positions in options:
            parts = [head[position] for position in positions]
            clock = Clock.of(joined(parts), zone)
            if clock and len(positions) > 1 and (clock.spelling == UNIX or not _all_needed(parts)):
                continue
            if clock:
                written = as_text(joined(parts))
                is_bare_number = bool(matches(written, r"^\d+([.,]\d+)?([eE].*)?$").mean() > 0.5)
                candidates.append(TimeColumns(positions, clock, len(written.unique()) > 1, is_bare_number))
                break
    return candidates


def _all_needed(parts: Sequence[pa.Array]) -> bool:
    """An empty column at either end is no part of a time."""
    return all(matches(as_text(cells), ".").mean() > 0.5 for cells in (parts[0], parts[-1]))


def find_named(names: Sequence[str], wanted: str, flag: str) -> int:
    """The name that a flag means: as it is written, in other letters, without its unit, or by its last words."""

    def plain(name: str) -> str:
        return "_" + "_".join(headings.words_of(headings.split_unit(name)[0]))

    tests = (
        lambda name: name == wanted,
        lambda name: name.lower() == wanted.lower(),
        lambda name: plain(name) == plain(wanted),
        lambda name: plain(name).endswith(plain(wanted)),
    )
    for is_meant in tests:
        meant = [at for at, name in enumerate(names) if is_meant(name)]
        if len(meant) == 1:
            return meant[0]
    raise InputError(f"{flag} {wanted} names no one column. Choose from: {listed(names)}.")


def _is_credible(candidate: TimeColumns, heading: str) -> bool:
    """A counter or a meter's number can look like a Unix time or a compact date."""
    if not candidate.is_bare_number or headings.names_time(heading):
        return True
    return candidate.varies and headings.describe(heading).quantity in (headings.UNSTATED, headings.TIME)


def choose_times(
    names: Sequence[str], head: Sequence[pa.Array], logger: loggers.Logger, wanted: str | None, zone: str | None
) -> TimeColumns:
    candidates = find_times(head, zone)
    stated = [find_named(names, wanted, "--time-column")] if wanted else []
    stated = stated or [at for at, name in enumerate(names) if loggers.is_match(logger.time, name)]
    if stated:
        for candidate in candidates:
            if stated[0] in candidate.positions:
                return candidate
        raise InputError(f"{names[stated[0]]!r} holds {str(head[stated[0]][0])[:40]!r}, which is no time. {REMEDY}")

    def heading(candidate: TimeColumns) -> str:
        return names[candidate.positions[-1]]

    candidates = [candidate for candidate in candidates if _is_credible(candidate, heading(candidate))]
    if not candidates:
        raise InputError(f"none of {listed(names)} holds times. {REMEDY}")
    candidates = [candidate for candidate in candidates if candidate.varies] or candidates
    surest = [c for c in candidates if not c.is_bare_number or headings.names_time(heading(c))]
    candidates = surest or candidates
    for pattern in _PREFERRED:
        preferred = [c for c in candidates if re.fullmatch(pattern, "".join(headings.words_of(heading(c))))]
        candidates = preferred or candidates
    if len(candidates) > 1:
        raise InputError(f"{listed([heading(c) for c in candidates])} all hold times. Name one with --time-column.")
    return candidates[0]
