"""Reads columns of numbers from the data sets' text files, with the same parser as users' tables.

A published file has no damaged row unless its download failed, so the first one is refused with its line number.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
from jaxtyping import Float, Int

from data_pipeline.errors import InputError
from data_pipeline.growing import GrowingArray
from data_pipeline.meters import numbers, text
from data_pipeline.meters.numbers import NumberParser
from data_pipeline.meters.readings import naming
from data_pipeline.meters.rows import Block, Delimited, split_line
from data_pipeline.prefetch import prefetch

_MAX_TITLE_LINES = 50
_MAX_UNIX_S = 1e11
# Messages quote this many characters of a line, or of a cell.
_QUOTED_LINE = 80
_QUOTED_CELL = 40
# PyArrow splits lines without holding Python's lock, so some blocks are split while the next ones are read.
_SPLITTING_THREADS = 2


@dataclass(frozen=True)
class Dialect:
    """How one text file is laid out."""

    path: Path
    separator: str
    lines_above_rows: int
    columns: tuple[str, ...]
    """The cells of the header or, in a file without one, of the first row."""


def sniff(
    path: Path,
    is_start: Callable[[list[str]], bool],
    expected: str,
    header: bool = True,
    separators: str = ",;\t|",
) -> Dialect:
    """Find a file's separator, and the line at which its table starts.

    Args:
        path: The text file.
        is_start: Says whether a line with these cells starts the table.
        expected: Describes such a line, for the error message if there is none.
        header: Whether that line is a header. Otherwise it is the first row of data.
        separators: The characters that may separate the cells.
    """
    with naming(path):
        lines = text.first_lines(text.read_lines(path), _MAX_TITLE_LINES)
    for index, line in enumerate(lines):
        for separator in separators:
            cells = split_line(line, separator)
            if cells and is_start(cells):
                lines_above_rows = index + 1 if header else index
                return Dialect(path, separator, lines_above_rows, tuple(cells))
    first_line = lines[0] if lines else ""
    raise InputError(f"{path}: expected {expected}, but line 1 is {first_line[:_QUOTED_LINE]!r}.")


def _check_rows(dialect: Dialect, block: Block) -> None:
    """Refuse the first row that has too many cells, or too few."""
    uneven_rows = block.torn + block.crowded + block.short
    if uneven_rows:
        row = min(uneven_rows)
        raise InputError(
            f"{dialect.path}, {block.place(row)}: expected {len(dialect.columns)} values, "
            f"found {block.lines[row][:_QUOTED_LINE]!r}. Mend or delete it."
        )


def _check_cells(dialect: Dialect, block: Block, cells: pa.Array, values: np.ndarray) -> None:
    """Refuse the first cell that is neither a number nor blank."""
    missing_rows = np.flatnonzero(np.isnan(values))
    if len(missing_rows) == 0:
        return
    is_blank = numbers.matches(numbers.as_text(cells.take(missing_rows)), numbers.BLANK)
    if not is_blank.all():
        row = int(missing_rows[~is_blank][0])
        raise InputError(
            f"{dialect.path}, {block.place(row)}: {str(cells[row])[:_QUOTED_CELL]!r} is not a plain "
            "number. Mend it or leave the cell blank."
        )


def _parsed_blocks(dialect: Dialect, positions: Sequence[int]) -> Iterator[tuple[Block, list[np.ndarray]]]:
    """Yield blocks of rows, each with the numbers in its columns at these positions."""
    width = len(dialect.columns)
    splitter = Delimited(dialect.separator, width, width, all_numbers=dialect.separator in numbers.POINT_SEPARATORS)
    split = partial(splitter, positions=positions)
    parsers = [NumberParser(separator=dialect.separator, remedy="Save numbers ungrouped.") for _ in positions]
    with naming(dialect.path):
        pieces = (lines.from_line(dialect.lines_above_rows + 1) for lines in text.read_lines(dialect.path))
        filled_pieces = (lines for lines in pieces if lines.count)
        for block in prefetch(split, filled_pieces, depth=2 * _SPLITTING_THREADS, threads=_SPLITTING_THREADS):
            yield block, [parse(cells) for parse, cells in zip(parsers, block.columns, strict=True)]


def _checked_blocks(dialect: Dialect, positions: Sequence[int]) -> Iterator[list[np.ndarray]]:
    """Yield the columns at these positions, some rows at a time. Blank cells, and those of empty rows, are NaN."""
    has_rows = False
    for block, columns in _parsed_blocks(dialect, positions):
        _check_rows(dialect, block)
        for cells, values in zip(block.columns, columns, strict=True):
            _check_cells(dialect, block, cells, values)
        has_rows = True
        yield columns
    if not has_rows:
        raise InputError(f"{dialect.path}: there are no rows under the header.")


def read_columns(dialect: Dialect, positions: Sequence[int]) -> list[Float[np.ndarray, "rows"]]:
    """Return the columns at these positions, in single precision. A blank cell is NaN."""
    columns = [GrowingArray(np.float32) for _ in positions]
    for block in _checked_blocks(dialect, positions):
        for column, piece in zip(columns, block, strict=True):
            column.extend(piece)
    return [column.take() for column in columns]


def read_timed(
    dialect: Dialect, time_position: int, power_positions: Sequence[int]
) -> tuple[Int[np.ndarray, "rows"], list[Float[np.ndarray, "rows"]]]:
    """Return the times, in milliseconds, and the columns of watts, for the rows that have a time in Unix seconds."""
    blocks = _checked_blocks(dialect, [time_position, *power_positions])
    first_block = next(blocks)
    block_count = dialect.path.stat().st_size // text.PIECE_BYTES + 1
    expected_rows = len(first_block[0]) * block_count

    time_ms = GrowingArray(np.int64, expected_rows)
    columns_w = [GrowingArray(np.float32, expected_rows) for _ in power_positions]
    for time_s, *block_w in chain([first_block], blocks):
        if (np.abs(time_s) > _MAX_UNIX_S).any():
            raise InputError(f"{dialect.path}: {np.nanmax(np.abs(time_s)):.0f} is not a time in Unix seconds.")
        has_time = ~np.isnan(time_s)
        # A slice, unlike a mask, does not copy.
        rows = slice(None) if has_time.all() else has_time
        time_ms.extend(np.rint(time_s[rows] * 1000))
        for column_w, piece_w in zip(columns_w, block_w, strict=True):
            column_w.extend(piece_w[rows])
    return time_ms.take(), [column_w.take() for column_w in columns_w]
