"""Works out from the first lines of a text what its separator and its headings are, and where its rows start."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool

from data_pipeline.errors import InputError
from data_pipeline.meters import header
from data_pipeline.meters.json_lines import JsonLines, json_cells
from data_pipeline.meters.notes import quoted
from data_pipeline.meters.numbers import is_number
from data_pipeline.meters.rows import Delimited, as_columns, count_times, join_quoted, split_line
from data_pipeline.meters.text import after_power_cut
from data_pipeline.meters.time_columns import TimeColumns, find_times, joined
from data_pipeline.meters.times import HAS_TIME, REMEDY

MAX_COLUMNS = 2000
# These are tried in order. Commas and spaces come last, because they also occur inside cells.
SEPARATORS = "\t;|, "
_SAMPLE_LINES = 200
# One of the first lines of a single JSON document is an opening brace alone, or a list of several objects.
_JSON_DOCUMENT = re.compile(r"\s*\[?\s*\{\s*$|\s*\[\s*\{.*\}\s*,\s*\{")
_JSON_DOCUMENT_LINES = 3


@dataclass(frozen=True)
class Layout:
    """How the lines of a text make a table."""

    headings: list[str]
    first_row: int
    """The number of the first line of readings, counted from 1."""
    split: Delimited | JsonLines


@dataclass(frozen=True)
class _Separation:
    """A separator that works, the number of cells that it usually gives, and the columns that then hold times."""

    separator: str
    usual_width: int
    times: list[TimeColumns]


def _check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"it has {width:,} columns. The limit is {MAX_COLUMNS:,}.")


def _find_separation(timed_lines: list[str], zone: str | None) -> _Separation | None:
    """Return the first separator that leaves readable times with other cells beside them."""
    if not timed_lines:
        return None
    sample = timed_lines[:: max(len(timed_lines) // _SAMPLE_LINES, 1)]
    for separator in SEPARATORS:
        rows = [split_line(line, separator) for line in sample]
        row_counts = Counter(len(cells) for cells in rows)
        usual_width = max(row_counts, key=lambda width: (row_counts[width], width))
        _check_width(usual_width)
        if usual_width <= 1:
            continue
        times = find_times(as_columns(rows, range(usual_width)), zone)
        if not times:
            continue
        other_cells: list[str] = []
        for cells in rows:
            other_cells += [cell for position, cell in enumerate(cells) if position not in times[0].positions]
        # Spaces split any sentence, so they count only if they leave a number.
        if other_cells and (separator != " " or any(map(is_number, other_cells))):
            return _Separation(separator, usual_width, times)
    return None


def _timed_rows(rows: list[list[str]], separation: _Separation) -> Bool[np.ndarray, "rows"]:
    """Return which rows hold a readable time."""
    columns = as_columns(rows, range(separation.usual_width))
    is_timed = np.zeros(len(rows), bool)
    for times in separation.times:
        cells = joined([columns[position] for position in times.positions])
        is_timed |= times.parser.could_read(cells)
    return is_timed


def _json_layout(lines: list[str]) -> Layout | None:
    """Return the layout of lines of JSON, or None if the lines are something else."""
    if any(_JSON_DOCUMENT.match(line) for line in lines[:_JSON_DOCUMENT_LINES]):
        raise InputError("this is one JSON document. Save it as JSON lines, with one reading on each line.")
    objects = [cells for cells in map(json_cells, lines) if cells]
    if not objects or len(objects) < count_times(lines) / 2:
        return None
    all_cells: dict[str, str] = {}
    for cells in objects:
        all_cells |= cells
    keys = list(all_cells)
    _check_width(len(keys))
    return Layout(keys, first_row=1, split=JsonLines(keys))


def _headings_and_first_row(
    lines: list[str], rows: list[list[str]], filled: list[int], separation: _Separation
) -> tuple[list[str], int]:
    """Return the headings, which are empty where a column has none, and the index of the first line of readings."""
    width = separation.usual_width
    is_timed = _timed_rows(rows, separation)
    header_index = header.find_header(rows, is_timed)
    if header_index is None:
        first_row = int(is_timed.argmax())
        # A line above the first row that starts with a digit may be a damaged row, which has to be counted as lost.
        if first_row > 0 and re.match(r"\d", lines[first_row - 1]):
            first_row -= 1
        return [""] * width, first_row

    names = header.tidy_headings(rows[header_index], separation.separator)
    first_row = next((index for index in filled if index > header_index), header_index)
    if not is_timed[first_row] and header.is_units_row(rows[first_row]):
        names = header.with_units(names, rows[first_row])
        first_row += 1
    usual_rows = [rows[index] for index in range(first_row, len(rows)) if is_timed[index] and len(rows[index]) == width]
    return header.align_headings(names, usual_rows, width, separation.times[0]), first_row


def _delimited_layout(lines: list[str], zone: str | None) -> Layout:
    lines = [after_power_cut(line) for line in join_quoted(lines)]
    filled = [index for index, line in enumerate(lines) if re.search(r"\w", line)]
    if not filled:
        raise InputError("it is empty.")
    separation = _find_separation([line for line in lines if HAS_TIME.search(line)], zone)
    if separation is None:
        last = filled[-1]
        raise InputError(
            f"there is no row with a time of day and a reading. Line {last + 1:,} is {quoted(lines[last])}. "
            f"{REMEDY} A date alone or a spreadsheet's day number will not do."
        )

    rows = [split_line(line, separation.separator) or [""] for line in lines]
    names, first_row = _headings_and_first_row(lines, rows, filled, separation)
    width = len(names)
    _check_width(width)

    # Words past the last heading are remarks, but a number there is a sign that numbers were split at their commas.
    # Such rows must then not pass as usual, so that each of them is looked at and counted.
    usual_width = separation.usual_width
    if any(len(cells) > width and is_number(cells[width]) for cells in rows[first_row:]):
        usual_width = min(usual_width, width)
    headings = [name or f"column {number}" for number, name in enumerate(names, start=1)]
    return Layout(headings, first_row + 1, Delimited(separation.separator, width, usual_width))


def find_layout(lines: list[str], zone: str | None = None) -> Layout:
    """Return the layout of a text that starts with these lines."""
    return _json_layout(lines) or _delimited_layout(lines, zone)
