"""Finds the header among the first lines of a text, and lines its headings up with the columns."""

import re

import numpy as np
from jaxtyping import Bool

from data_pipeline.meters import headings
from data_pipeline.meters.heading_text import names_time
from data_pipeline.meters.numbers import is_number
from data_pipeline.meters.time_columns import TimeColumns
from data_pipeline.meters.times import HAS_TIME
from data_pipeline.meters.units import parse_unit

# A title may hold a time and a number, as a row does. The header is looked for under at most this many such lines.
_MAX_TITLE_ROWS = 5
_LETTER = re.compile(r"[^\W\d_]")
# These start InfluxDB's annotations, Excel's hint at the separator, and a Markdown code fence.
_ANNOTATION = re.compile(r"#(group|datatype|default)$|sep=|```")
_BRACKETS = "()[]"


def _holds_units(cells: list[str]) -> bool:
    """Return whether a line holds units: at least one of them, and other text in at most half of its cells."""
    units = [parse_unit(cell.strip(_BRACKETS)) for cell in cells]
    other_texts = [cell for cell, unit in zip(cells, units, strict=True) if cell and not unit]
    return any(units) and len(other_texts) <= len(cells) / 2


def _could_be_header(cells: list[str]) -> bool:
    """Return whether a line has words, and is neither an annotation nor a title with a time in it."""
    if not _LETTER.search("".join(cells)) or _ANNOTATION.match(cells[0]):
        return False
    return not any(HAS_TIME.search(cell) and not names_time(cell) for cell in cells)


def _has_time_heading(cells: list[str]) -> bool:
    return len(cells) > 1 and any(names_time(cell) for cell in cells)


def find_header(rows: list[list[str]], is_timed: Bool[np.ndarray, "rows"]) -> int | None:
    """Return the index of the header, or None if there is none. `is_timed` marks the rows that hold a time.

    The header is the nearest line of names above the readings, and one that names a time is preferred.
    """
    timed_rows = np.flatnonzero(is_timed)
    first_timed = timed_rows[0]
    search_end = timed_rows[: _MAX_TITLE_ROWS + 1][-1]
    candidates = [index for index in range(search_end) if not is_timed[index] and _could_be_header(rows[index])]
    above = [index for index in candidates if index < first_timed]

    for indices in (above, candidates):
        naming_time = [index for index in indices if _has_time_heading(rows[index])]
        if naming_time:
            return naming_time[-1]

    several_cells = [index for index in above if sum(1 for cell in rows[index] if cell) > 1]
    not_units = [index for index in several_cells if not _holds_units(rows[index])]
    if several_cells:
        return (not_units or several_cells)[-1]

    # pandas and R write a single heading over a series, right above the rows.
    line_above = int(first_timed) - 1
    if line_above in above and headings.describe(rows[line_above][-1]).quantity != headings.UNSTATED:
        return line_above
    return None


def tidy_headings(cells: list[str], separator: str) -> list[str]:
    """Return the headings in a header's cells, without extra white space or a comment sign."""
    names = [" ".join(cell.split()) for cell in cells]
    names[0] = names[0].lstrip("# ")
    if separator != " ":
        return names
    # Where spaces separate the cells, a unit in brackets still belongs to the word before it. NUL glues them together.
    glued = re.sub(r" (?=[(\[])", "\0", " ".join(names))
    return [name.replace("\0", " ") for name in glued.split()]


def is_units_row(cells: list[str]) -> bool:
    """Return whether the line under the header states the columns' units."""
    return _holds_units(cells) and not any(is_number(cell) for cell in cells)


def with_units(names: list[str], unit_cells: list[str]) -> list[str]:
    """Add the unit under each heading to it, as in `Power (W)`. A dash stands for no unit."""
    names = list(names)
    for position, cell in enumerate(unit_cells[: len(names)]):
        unit = cell.strip(_BRACKETS)
        if unit.strip("-"):
            names[position] += f" ({unit})"
    return names


def _spans_split_time(names: list[str], times: TimeColumns, missing: int) -> bool:
    """Return whether one heading stands over a time that the separator has split into several cells."""
    first = times.positions[0]
    if len(times.positions) <= missing or first >= len(names) or not names_time(names[first]):
        return False
    return first + 1 == len(names) or not names_time(names[first + 1])


def _starts_with_readings(names: list[str]) -> bool:
    """Return whether the first heading is that of readings, and so not that of the times."""
    if names_time(names[0]):
        return False
    column = headings.describe(names[0])
    return column.role != "appliance" or column.quantity != headings.UNSTATED or len(names) == 1


def align_headings(names: list[str], rows: list[list[str]], width: int, times: TimeColumns) -> list[str]:
    """Add the headings that a header has left out, where its rows have `width` cells and it has fewer."""
    missing = width - len(names)
    has_unnamed_cells = any(any(cells[len(names) :]) for cells in rows)
    if missing <= 0 or not has_unnamed_cells:
        return names

    first_time = times.positions[0]
    if _spans_split_time(names, times, missing):
        return names[:first_time] + [names[first_time]] * missing + names[first_time:]

    # R writes no heading over its first column, which holds a distinct name for each row.
    row_names = [cells[0] for cells in rows]
    if missing == 1 and first_time > 0 and len(set(row_names)) == len(row_names):
        return ["", *names]

    # The times come first, and have no heading at all.
    if first_time == 0 and missing == len(times.positions) and _starts_with_readings(names):
        return [""] * missing + names
    return names
