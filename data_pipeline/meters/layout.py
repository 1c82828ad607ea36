"""From the first lines of a text: its separator, its headings and the line at which its rows start."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from data_pipeline.errors import InputError
from data_pipeline.meters import headings
from data_pipeline.meters.numbers import is_number
from data_pipeline.meters.rows import Delimited, JsonLines, join_quoted, json_cells, split_line
from data_pipeline.meters.text import NUL_RUN
from data_pipeline.meters.time_columns import TimeColumns, find_times, joined
from data_pipeline.meters.times import HAS_TIME, REMEDY
from data_pipeline.meters.units import parse_unit

MAX_COLUMNS = 2000
SEPARATORS = "\t;|, "
_SAMPLE_LINES = 200
# A title may hold a time and a number, as a row does. The header is looked for under this many such lines.
_MAX_TITLE_ROWS = 5


@dataclass(frozen=True)
class Layout:
    """`first_row` counts lines from 1."""

    headings: list[str]
    first_row: int
    split: Delimited | JsonLines


def _check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"it has {width:,} columns. The limit is {MAX_COLUMNS:,}.")


def _columns(rows: list[list[str]], width: int) -> list[pa.Array]:
    return [pa.array([cells[at] if at < len(cells) else "" for cells in rows], pa.string()) for at in range(width)]


def _separator(timed_lines: list[str], zone: str | None) -> tuple[str, int, list[TimeColumns]] | None:
    """The first separator that leaves times beside something else, the usual number of cells, and those times."""
    sample = timed_lines[:: max(len(timed_lines) // _SAMPLE_LINES, 1)]
    for separator in SEPARATORS:
        rows = [split_line(line, separator) for line in sample]
        counts = Counter(map(len, rows))
        width = max(counts, key=lambda width: (counts[width], width))
        _check_width(width)
        times = find_times(_columns(rows, width), zone) if width > 1 else []
        if not times:
            continue
        others: list[str] = []
        for cells in rows:
            others += [cell for at, cell in enumerate(cells) if at not in times[0].positions]
        if others and (separator != " " or any(map(is_number, others))):
            return separator, width, times
    return None


def _timed_rows(rows: list[list[str]], width: int, times: list[TimeColumns]) -> np.ndarray:
    columns = _columns(rows, width)
    timed = np.zeros(len(rows), bool)
    for candidate in times:
        timed |= candidate.clock.could_read(joined([columns[at] for at in candidate.positions]))
    return timed


def _is_units(cells: list[str]) -> bool:
    units = [parse_unit(cell.strip("()[]")) for cell in cells]
    return (
        any(units) and sum(bool(cell) and not unit for cell, unit in zip(cells, units, strict=True)) <= len(cells) / 2
    )


def _header(rows: list[list[str]], timed: np.ndarray) -> int | None:
    """The index of the nearest line of names above the rows. One that names a time is preferred."""
    starts = np.flatnonzero(timed)
    worded = [
        at
        for at, cells in enumerate(rows[: starts[min(_MAX_TITLE_ROWS, len(starts) - 1)]])
        if re.search(r"[^\W\d_]", "".join(cells))
        and not timed[at]
        and not re.match(r"#(group|datatype|default)$|sep=|```", cells[0])
        and not any(HAS_TIME.search(cell) and not headings.names_time(cell) for cell in cells)
    ]
    above = [at for at in worded if at < starts[0]]
    for candidates in (above, worded):
        naming_time = [at for at in candidates if len(rows[at]) > 1 and any(map(headings.names_time, rows[at]))]
        if naming_time:
            return naming_time[-1]
    full = [at for at in above if sum(map(bool, rows[at])) > 1]
    names = [at for at in full if not _is_units(rows[at])] or full
    # A single heading, as pandas and R write over a series, stands right above the rows.
    lone = [at for at in above if at == starts[0] - 1 and headings.describe(rows[at][-1]).quantity != headings.UNSTATED]
    return max(names or lone, default=None)


def _names(cells: list[str], separator: str) -> list[str]:
    names = [" ".join(cell.split()) for cell in cells]
    names[0] = names[0].lstrip("# ")
    if separator != " ":
        return names
    return [name.replace("\0", " ") for name in re.sub(r" (?=[(\[])", "\0", " ".join(names)).split()]


def _aligned(names: list[str], body: list[list[str]], width: int, times: TimeColumns) -> list[str]:
    """A header that is shorter than the rows has left out the first column, as R's does, or part of the time."""
    missing = width - len(names)
    if missing <= 0 or not any(any(cells[len(names) :]) for cells in body):
        return names
    first = times.positions[0]
    has_one_heading = [headings.names_time(name) for name in [*names, ""][first : first + 2]] == [True, False]
    if len(times.positions) > missing and has_one_heading:
        return [*names[:first], *[names[first]] * missing, *names[first:]]
    row_names = [cells[0] for cells in body]
    if missing == 1 and first > 0 and len(set(row_names)) == len(row_names):
        return ["", *names]
    column = headings.describe(names[0])
    starts_with_readings = column.role != "appliance" or column.quantity != headings.UNSTATED or len(names) == 1
    if first == 0 and missing == len(times.positions) and starts_with_readings and not headings.names_time(names[0]):
        return [""] * missing + names
    return names


def _json_layout(lines: list[str]) -> Layout | None:
    if any(re.match(r"\s*\[?\s*\{\s*$|\s*\[\s*\{.*\}\s*,\s*\{", line) for line in lines[:3]):
        raise InputError("this is one JSON document. Save it as JSON lines, with one reading on each line.")
    objects = [cells for line in lines if (cells := json_cells(line.rpartition(NUL_RUN)[2]))]
    if 2 * len(objects) < sum(bool(HAS_TIME.search(line)) for line in lines) or not objects:
        return None
    keys = list(dict.fromkeys(key for cells in objects for key in cells))
    _check_width(len(keys))
    return Layout(keys, 1, JsonLines(keys))


def find_layout(lines: list[str], zone: str | None = None) -> Layout:
    if layout := _json_layout(lines):
        return layout
    lines = [line.rpartition(NUL_RUN)[2] for line in join_quoted(lines)]
    filled = [at for at, line in enumerate(lines) if re.search(r"\w", line)]
    if not filled:
        raise InputError("it is empty.")
    timed_lines = [lines[at] for at in filled if HAS_TIME.search(lines[at])]
    separated = _separator(timed_lines, zone) if timed_lines else None
    if separated is None:
        raise InputError(
            f"there is no row with a time of day and a reading. Line {filled[-1] + 1:,} is {lines[filled[-1]][:60]!r}. "
            f"{REMEDY} A date alone or a spreadsheet's day number will not do."
        )

    separator, usual_width, times = separated
    rows = [split_line(line, separator) or [""] for line in lines]
    timed = _timed_rows(rows, usual_width, times)
    header = _header(rows, timed)
    if header is None:
        names, first = [""] * usual_width, int(timed.argmax())
        # What stands above the first row and holds digits may be a damaged row, which is counted.
        first -= first > 0 and bool(re.match(r"\d", lines[first - 1]))
    else:
        names, first = _names(rows[header], separator), next((at for at in filled if at > header), header)
        if not timed[first] and _is_units(rows[first]) and not any(map(is_number, rows[first])):
            units = [cell.strip("()[]") for cell in rows[first]] + [""] * len(names)
            names = [f"{name} ({unit})" if unit.strip("-") else name for name, unit in zip(names, units, strict=False)]
            first += 1
        body = [cells for cells, is_row in zip(rows[first:], timed[first:], strict=True) if is_row]
        names = _aligned(names, [cells for cells in body if len(cells) == usual_width], usual_width, times[0])
    _check_width(len(names))
    # Cells past the last heading are remarks, if they are words, and otherwise a sign that numbers were split.
    is_split = any(len(cells) > len(names) and is_number(cells[len(names)]) for cells in rows[first:])
    split = Delimited(separator, len(names), min(usual_width, len(names)) if is_split else usual_width)
    return Layout([name or f"column {at}" for at, name in enumerate(names, 1)], first + 1, split)
