"""Splits lines of delimited text, such as CSV, into columns of cells."""

import csv
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import pyarrow as pa
import pyarrow.csv

from data_pipeline.meters.numbers import is_number
from data_pipeline.meters.text import NUL_RUN, Lines, after_power_cut
from data_pipeline.meters.times import HAS_TIME

# These are stripped from both ends of a cell.
_PADDING = ' \t"\xa0'
_MAX_LINES_IN_A_CELL = 6


@dataclass(frozen=True)
class Block:
    """Some columns of consecutive rows. In a text each line is one row, so row `n` is line `first + n`."""

    columns: list[pa.Array]
    first: int
    """The number of the first row's line or, in a table that is not text, of the row itself."""
    source: Lines | None = None
    """The text of the rows, if the table is text."""
    torn: list[int] = field(default_factory=list)
    """The rows that were damaged as they were written, for example by a power cut."""
    crowded: list[int] = field(default_factory=list)
    """The rows that have more numbers than the table has columns."""
    short: list[int] = field(default_factory=list)
    """The rows that have fewer cells than the table has columns."""

    @cached_property
    def lines(self) -> list[str]:
        """The rows as they were written."""
        if self.source:
            return self.source.split()
        columns = [column.cast(pa.string()).fill_null("").to_pylist() for column in self.columns]
        return [",".join(cells) for cells in zip(*columns, strict=True)]

    def place(self, row: int) -> str:
        """Say where a row is, such as `line 1,204`, for use in a message."""
        noun = "line" if self.source else "row"
        return f"{noun} {self.first + row:,}"


def split_line(line: str, separator: str) -> list[str]:
    """Return the cells of one line, without their padding. A space as the separator stands for any white space."""
    if separator == " ":
        line = line.replace("\t", " ").strip()
    if '"' in line:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    elif separator == " ":
        cells = line.split()
    else:
        cells = line.split(separator)
    return [cell.strip(_PADDING) for cell in cells]


def count_times(texts: Iterable[str]) -> int:
    """Count the texts that could hold a time."""
    return sum(1 for text in texts if HAS_TIME.search(text))


def join_quoted(lines: list[str]) -> list[str]:
    """Join the lines of each quoted cell that holds line breaks. Empty lines follow, so that line numbers stay right.

    A quote that a torn line left open must not swallow the readings after it, so only one of the lines may hold a time.
    """
    lines = list(lines)
    unbalanced = [index for index, line in enumerate(lines) if line.count('"') % 2 == 1]
    while len(unbalanced) > 1:
        last = unbalanced.pop()
        first = unbalanced[-1]
        parts = lines[first : last + 1]
        if len(parts) <= _MAX_LINES_IN_A_CELL and count_times(parts) <= 1:
            emptied_lines = [""] * (len(parts) - 1)
            lines[first : last + 1] = [" ".join(parts), *emptied_lines]
            unbalanced.pop()
    return lines


def as_columns(rows: list[list[str]], positions: Iterable[int]) -> list[pa.Array]:
    """Return the columns at these positions. Where a row is too short, its cell is empty."""
    columns = []
    for position in positions:
        cells = [row[position] if position < len(row) else "" for row in rows]
        columns.append(pa.array(cells, pa.string()))
    return columns


@dataclass(frozen=True)
class Delimited:
    """Splits lines at a separator. A row may leave off its last cells if they are empty."""

    separator: str
    width: int
    """The number of columns that the table has."""
    usual_width: int
    """The number of cells that most rows have."""
    all_numbers: bool = False
    """Whether a block that holds nothing but plain numbers comes as floats, which is faster. Other cells are text."""

    def __call__(self, lines: Lines, positions: Sequence[int]) -> Block:
        """Return the columns at these positions."""
        # PyArrow is fast, but takes only blocks in which every line has the usual width.
        if "\0" not in lines.text and max(positions) < self.usual_width:
            cell_types = [pa.float64(), pa.string()] if self.all_numbers else [pa.string()]
            for cell_type in cell_types:
                with suppress(pa.ArrowInvalid):
                    columns = self._split_even_rows(lines, positions, cell_type)
                    if len(columns[0]) == lines.count:
                        return Block(columns, lines.first, lines)
        return self._split_line_by_line(lines, positions)

    def _split_even_rows(self, lines: Lines, positions: Sequence[int], cell_type: pa.DataType) -> list[pa.Array]:
        data = lines.text.encode(errors="replace")
        names = [str(position) for position in range(self.usual_width)]
        wanted = [str(position) for position in dict.fromkeys(positions)]
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, block_size=len(data) + 1, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(wanted, cell_type), include_columns=wanted, check_utf8=False
            ),
        )
        return [table[str(position)].chunk(0) for position in positions]

    def _split_line_by_line(self, lines: Lines, positions: Sequence[int]) -> Block:
        if '"' in lines.text:
            lines = replace(lines, text="\n".join(join_quoted(lines.split())) + "\n")
        rows, torn, crowded, short = [], [], [], []
        for row, line in enumerate(lines.split()):
            if NUL_RUN in line:
                torn.append(row)
                line = after_power_cut(line)
            cells = split_line(line, self.separator)
            if any(cells[self.width :]):
                # Extra cells may be a second row that lost its line break, a number that was split, or just a remark.
                if count_times(cells) > 1:
                    torn.append(row)
                    cells = []
                elif is_number(cells[self.width - 1]) and is_number(cells[self.width]):
                    crowded.append(row)
                    cells = []
            elif len(cells) < self.width and any(cells):
                short.append(row)
            rows.append(cells)
        return Block(as_columns(rows, positions), lines.first, lines, torn, crowded, short)
