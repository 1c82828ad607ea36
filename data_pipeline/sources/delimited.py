"""Columns from the data sets' text files, through the parser that users' tables take.

A published file has no damaged row unless its download failed, so the first one is refused with its line.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa

from data_pipeline.errors import InputError
from data_pipeline.growing import Growing
from data_pipeline.meters import numbers, text
from data_pipeline.meters.numbers import Numbers, is_number
from data_pipeline.meters.readings import naming
from data_pipeline.meters.rows import Block, Delimited, split_line
from data_pipeline.prefetch import prefetch

__all__ = ["Dialect", "is_number", "read", "read_timed", "sniff"]

_MAX_TITLE_LINES = 50
_MAX_UNIX_S = 1e11
# PyArrow splits lines without Python's lock, so some blocks are split while the next ones are read.
_SPLITTING_THREADS = 2


@dataclass(frozen=True)
class Dialect:
    """`first_line` is the number of lines above the rows."""

    path: Path
    separator: str
    first_line: int
    columns: tuple[str, ...]


def sniff(
    path: Path,
    is_start: Callable[[list[str]], bool],
    expected: str,
    header: bool = True,
    separators: str = ",;\t|",
) -> Dialect:
    """Find the first line that `is_start` accepts: the header or, without one, the first row of data."""
    with naming(path):
        head = text.first_lines(text.read_lines(path), _MAX_TITLE_LINES)
    for number, line in enumerate(head):
        for separator in separators:
            cells = split_line(line, separator)
            if cells and is_start(cells):
                return Dialect(path, separator, number + header, tuple(cells))
    raise InputError(f"{path}: expected {expected}, but line 1 is {(head or [''])[0][:80]!r}.")


def _check_rows(dialect: Dialect, block: Block) -> None:
    uneven = block.torn + block.crowded + block.short
    if uneven:
        row = min(uneven)
        raise InputError(
            f"{dialect.path}, {block.place(row)}: expected {len(dialect.columns)} values, "
            f"found {block.lines[row][:80]!r}. Mend or delete it."
        )


def _check_cells(dialect: Dialect, block: Block, cells: pa.Array, values: np.ndarray) -> None:
    missing = np.flatnonzero(np.isnan(values))
    unreadable = missing[~numbers.matches(numbers.as_text(cells.take(missing)), numbers.BLANK)] if len(missing) else []
    if len(unreadable):
        raise InputError(
            f"{dialect.path}, {block.place(unreadable[0])}: {str(cells[int(unreadable[0])])[:40]!r} is not a plain "
            "number. Mend it or leave the cell blank."
        )


def _blocks(dialect: Dialect, positions: Sequence[int]) -> Iterator[list[np.ndarray]]:
    """The columns at these positions, some rows at a time. A blank cell is NaN, and so is each of an empty row."""
    width = len(dialect.columns)
    split = Delimited(dialect.separator, width, width, all_numbers=dialect.separator in numbers.POINT_SEPARATORS)
    parsers = [Numbers(separator=dialect.separator, remedy="Save numbers ungrouped.") for _ in positions]

    def parsed() -> Iterator[tuple[Block, list[np.ndarray]]]:
        with naming(dialect.path):
            below_header = (lines.from_line(dialect.first_line + 1) for lines in text.read_lines(dialect.path))
            rows = (lines for lines in below_header if lines.count)
            split_columns = partial(split, positions=positions)
            for block in prefetch(split_columns, rows, 2 * _SPLITTING_THREADS, _SPLITTING_THREADS):
                yield block, [parse(cells) for parse, cells in zip(parsers, block.columns, strict=True)]

    is_empty = True
    for block, columns in parsed():
        _check_rows(dialect, block)
        for cells, values in zip(block.columns, columns, strict=True):
            _check_cells(dialect, block, cells, values)
        is_empty = False
        yield columns
    if is_empty:
        raise InputError(f"{dialect.path}: there are no rows under the header.")


def read(dialect: Dialect, types: Mapping[int, pa.DataType]) -> dict[int, pa.ChunkedArray]:
    """The columns of numbers at these positions. A blank cell is NaN."""
    pieces = zip(*_blocks(dialect, list(types)), strict=True)
    return {at: pa.chunked_array(column).cast(types[at], safe=False) for at, column in zip(types, pieces, strict=True)}


def read_timed(dialect: Dialect, time: int, values: list[int]) -> tuple[np.ndarray, list[np.ndarray]]:
    """Unix times in milliseconds and columns of watts, for the rows that have a time."""
    blocks = _blocks(dialect, [time, *values])
    first_block = next(blocks)
    expected_rows = len(first_block[0]) * (dialect.path.stat().st_size // text.PIECE_BYTES + 1)
    columns = [Growing(np.int64, expected_rows), *(Growing(np.float32, expected_rows) for _ in values)]
    for time_s, *columns_w in chain([first_block], blocks):
        is_timed = ~np.isnan(time_s)
        rows = slice(None) if is_timed.all() else is_timed
        if (np.abs(time_s) > _MAX_UNIX_S).any():
            raise InputError(f"{dialect.path}: {np.nanmax(np.abs(time_s)):.0f} is not a time in Unix seconds.")
        for column, piece in zip(columns, [np.rint(time_s * 1000), *columns_w], strict=True):
            column.extend(piece[rows])
    time_ms, *columns_w = (column.take() for column in columns)
    return time_ms, columns_w
