"""Finds the columns of a table that hold its times."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import pyarrow as pa
import pyarrow.compute as pc

from data_pipeline.errors import InputError
from data_pipeline.meters import headings, loggers
from data_pipeline.meters.heading_text import find_named, names_time, words_of
from data_pipeline.meters.notes import listed, quoted
from data_pipeline.meters.numbers import as_text, matches
from data_pipeline.meters.times import HAS_TIME, REMEDY, UNIX, TimeParser

# This matches a time of day that has no date.
_CLOCK_TIME = r"^T?(\d\d?:\d\d[\d:.,]*|\d\d?[.-]\d\d[.-]\d\d|\d{6}) ?[A-Za-z. ]{0,6}([-+][\d:]+)?$"
_BARE_NUMBER = r"^\d+([.,]\d+)?([eE].*)?$"
# The `date` command writes a time as up to seven words, which become cells in a file that is separated by spaces.
_MAX_WORDS = 7
_SAMPLE_ROWS = 200
_MAX_CLOCK_COLUMNS = 3
# Where several columns hold times, these headings are preferred, the best first.
_PREFERRED_HEADINGS = ("unix", "timestamp", "datetime", "time", "ts", ".*(start|from|begin).*")


@dataclass(frozen=True)
class TimeColumns:
    """A column of times, or several whose cells make a time when they are joined, such as a date and a time of day."""

    positions: tuple[int, ...]
    parser: TimeParser
    varies: bool
    """Whether the first rows hold more than one time."""
    is_bare_number: bool
    """Whether the times are written as plain numbers, which could also be something else."""


def joined(columns: Sequence[pa.Array]) -> pa.Array:
    """Join the cells of these columns with spaces. A single column is returned as it is."""
    if len(columns) == 1:
        return columns[0]
    return pc.binary_join_element_wise(*map(as_text, columns), " ")


def _mostly_matches(cells: pa.Array, pattern: str) -> bool:
    return bool(matches(as_text(cells), pattern).mean() > 0.5)


def _date_completions(clock_position: int, column_count: int) -> list[tuple[int, ...]]:
    """Return the sets of columns that could add a date to a column of times of day, in the order to try them."""
    nearby = range(max(clock_position - _MAX_WORDS + 1, 0), min(clock_position + _MAX_WORDS, column_count))
    runs = []
    for first, last in combinations(nearby, 2):
        run = tuple(range(first, last + 1))
        if clock_position in run and 2 < len(run) <= _MAX_WORDS:
            runs.append(run)
    runs.sort(key=len, reverse=True)
    # After the longer runs come the pairs. The nearest column is first, and of two as near, the one on the left.
    others = [position for position in nearby if position != clock_position]
    others.sort(key=lambda position: abs(position - clock_position))
    return runs + [(position, clock_position) for position in others]


def _as_time_columns(head: Sequence[pa.Array], positions: tuple[int, ...], zone: str | None) -> TimeColumns | None:
    """Return these columns as times, or None if their cells do not read as times."""
    columns = [head[position] for position in positions]
    cells = joined(columns)
    parser = TimeParser.for_column(cells, zone)
    if parser is None:
        return None
    if len(columns) > 1:
        # A Unix time is one cell, and an empty column at either end is no part of a time.
        are_ends_filled = _mostly_matches(columns[0], ".") and _mostly_matches(columns[-1], ".")
        if parser.spelling == UNIX or not are_ends_filled:
            return None
    varies = len(as_text(cells).unique()) > 1
    return TimeColumns(positions, parser, varies, is_bare_number=_mostly_matches(cells, _BARE_NUMBER))


def find_times(head: Sequence[pa.Array], zone: str | None = None) -> list[TimeColumns]:
    """Return every column, or set of columns, whose first cells read as times."""
    step = max(len(head[0]) // _SAMPLE_ROWS, 1)
    head = [cells[::step] for cells in head]
    clock_positions = []
    for position, cells in enumerate(head):
        if not pa.types.is_timestamp(cells.type) and _mostly_matches(cells, _CLOCK_TIME):
            clock_positions.append(position)
    # Six digits may be a time of day or a count, so the columns that have colons are tried first.
    clock_positions.sort(key=lambda position: ":" not in str(head[position][0]))

    candidates = []
    for position, cells in enumerate(head):
        if position in clock_positions[:_MAX_CLOCK_COLUMNS]:
            column_sets = _date_completions(position, len(head))
        elif position in clock_positions:
            continue
        elif pa.types.is_timestamp(cells.type) or matches(as_text(cells), HAS_TIME.pattern).any():
            column_sets = [(position,)]
        else:
            continue
        for positions in column_sets:
            candidate = _as_time_columns(head, positions, zone)
            if candidate:
                candidates.append(candidate)
                break
    return candidates


def _is_credible(candidate: TimeColumns, heading: str) -> bool:
    """Rule out a counter or a meter's number, which can look like a Unix time or a compact date."""
    if not candidate.is_bare_number or names_time(heading):
        return True
    return candidate.varies and headings.describe(heading).quantity in (headings.UNSTATED, headings.TIME)


def _prefer(candidates: list[TimeColumns], is_preferred: Callable[[TimeColumns], bool]) -> list[TimeColumns]:
    """Return the preferred candidates or, if there are none, all of them."""
    return [candidate for candidate in candidates if is_preferred(candidate)] or candidates


def _best_candidate(candidates: list[TimeColumns], names: Sequence[str]) -> TimeColumns:
    """Choose the times where neither the user nor the logger has named their column."""

    def heading(candidate: TimeColumns) -> str:
        return names[candidate.positions[-1]]

    def is_surely_time(candidate: TimeColumns) -> bool:
        return not candidate.is_bare_number or names_time(heading(candidate))

    candidates = [candidate for candidate in candidates if _is_credible(candidate, heading(candidate))]
    if not candidates:
        raise InputError(f"none of {listed(names)} holds times. {REMEDY}")
    candidates = _prefer(candidates, lambda candidate: candidate.varies)
    candidates = _prefer(candidates, is_surely_time)
    for pattern in _PREFERRED_HEADINGS:
        preferred = []
        for candidate in candidates:
            if re.fullmatch(pattern, "".join(words_of(heading(candidate)))):
                preferred.append(candidate)
        candidates = preferred or candidates
    if len(candidates) > 1:
        remaining = [heading(candidate) for candidate in candidates]
        raise InputError(f"{listed(remaining)} all hold times. Name one with --time-column.")
    return candidates[0]


def choose_times(
    names: Sequence[str], head: Sequence[pa.Array], logger: loggers.Logger, wanted: str | None, zone: str | None
) -> TimeColumns:
    """Return the table's times. `names` are its headings, and `wanted` is the user's `--time-column`, if any."""
    candidates = find_times(head, zone)
    if wanted:
        named = [find_named(names, wanted, "--time-column")]
    else:
        named = [position for position, name in enumerate(names) if loggers.is_match(logger.time, name)]
    if not named:
        return _best_candidate(candidates, names)

    position = named[0]
    for candidate in candidates:
        if position in candidate.positions:
            return candidate
    first_cell = quoted(str(head[position][0]), max_length=40)
    raise InputError(f"{names[position]!r} holds {first_cell}, which is no time. {REMEDY}")
