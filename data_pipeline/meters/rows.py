"""Lines of delimited text, or of JSON, to columns of cells."""

import csv
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.csv

from data_pipeline.meters.numbers import is_number
from data_pipeline.meters.text import NUL_RUN, Lines
from data_pipeline.meters.times import HAS_TIME

PADDING = ' \t"\xa0'
_MAX_LINES_IN_A_CELL = 6
_MAX_JSON_DEPTH = 8


@dataclass(frozen=True)
class Block:
    """Some columns of consecutive rows. In text, each line is one row, so row `n` is line `first + n`.

    `torn` rows were damaged, `crowded` rows have more numbers than the table has columns, and `short` rows fewer cells.
    """

    columns: list[pa.Array]
    first: int
    source: Lines | None = None
    torn: list[int] = field(default_factory=list)
    crowded: list[int] = field(default_factory=list)
    short: list[int] = field(default_factory=list)

    @cached_property
    def lines(self) -> list[str]:
        """The rows as they were written."""
        if self.source:
            return self.source.split()
        rows = zip(*(column.cast(pa.string()).fill_null("").to_pylist() for column in self.columns), strict=True)
        return [",".join(cells) for cells in rows]

    def place(self, row: int) -> str:
        return f"{'line' if self.source else 'row'} {self.first + row:,}"


def split_line(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = line.replace("\t", " ").strip()
    if '"' in line:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    else:
        cells = line.split(None if separator == " " else separator)
    return [cell.strip(PADDING) for cell in cells]


def join_quoted(lines: list[str]) -> list[str]:
    """Joins the lines of a quoted cell that holds line breaks, and leaves empty lines in their place.

    A quote that a torn line left open must not swallow the readings after it, so only one of the lines may hold a time.
    """
    lines = list(lines)
    open_quotes = [at for at, line in enumerate(lines) if line.count('"') % 2]
    while len(open_quotes) > 1:
        last = open_quotes.pop()
        parts = lines[open_quotes[-1] : last + 1]
        if len(parts) <= _MAX_LINES_IN_A_CELL and sum(bool(HAS_TIME.search(part)) for part in parts) <= 1:
            lines[open_quotes.pop() : last + 1] = [" ".join(parts)] + [""] * (len(parts) - 1)
    return lines


def _as_columns(rows: list[list[str]], positions: Sequence[int]) -> list[pa.Array]:
    return [pa.array([cells[at] if at < len(cells) else "" for cells in rows], pa.string()) for at in positions]


@dataclass(frozen=True)
class Delimited:
    """Rows of up to `width` cells, most of which have `usual_width`. A row may leave off its empty last cells.

    Cells are text. With `all_numbers`, a block that holds nothing but plain numbers comes as floats, which is faster.
    """

    separator: str
    width: int
    usual_width: int
    all_numbers: bool = False

    def __call__(self, lines: Lines, positions: Sequence[int]) -> Block:
        could_be_even = "\0" not in lines.text and max(positions) < self.usual_width
        cell_types = [pa.float64(), pa.string()] if self.all_numbers else [pa.string()]
        for cell_type in cell_types if could_be_even else ():
            with suppress(pa.ArrowInvalid):
                columns = self._split_even_rows(lines, positions, cell_type)
                if len(columns[0]) == lines.count:
                    return Block(columns, lines.first, lines)
        return self._split_line_by_line(lines, positions)

    def _split_even_rows(self, lines: Lines, positions: Sequence[int], cell_type: pa.DataType) -> list[pa.Array]:
        data = lines.text.encode(errors="replace")
        names = [str(at) for at in range(self.usual_width)]
        wanted = [str(at) for at in dict.fromkeys(positions)]
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, block_size=len(data) + 1, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(wanted, cell_type), include_columns=wanted, check_utf8=False
            ),
        )
        return [table[str(at)].chunk(0) for at in positions]

    def _split_line_by_line(self, lines: Lines, positions: Sequence[int]) -> Block:
        rows, torn, crowded, short = [], [], [], []
        if '"' in lines.text:
            lines = replace(lines, text="\n".join(join_quoted(lines.split())) + "\n")
        for row, line in enumerate(lines.split()):
            if NUL_RUN in line:
                # What was written after a power cut may be a whole row.
                torn.append(row)
                line = line.rpartition(NUL_RUN)[2]
            cells = split_line(line, self.separator)
            if any(cells[self.width :]):
                if sum(bool(HAS_TIME.search(cell)) for cell in cells) > 1:
                    torn.append(row)
                    cells = []
                elif is_number(cells[self.width - 1]) and is_number(cells[self.width]):
                    crowded.append(row)
                    cells = []
            elif len(cells) < self.width and any(cells):
                short.append(row)
            rows.append(cells)
        return Block(_as_columns(rows, positions), lines.first, lines, torn, crowded, short)


def _leaves(value: Any, path: str, depth: int) -> Iterator[tuple[str, str]]:
    """Each value under its path, such as `ENERGY.Power`. Numbers are left as text.

    A `unit` beside a `value` joins the value's name, a list of three numbers is the phases, and a string may hold JSON.
    """
    if isinstance(value, str) and value.startswith("{"):
        with suppress(ValueError, RecursionError):
            value = _DECODER.decode(value)
    if path and isinstance(value, list) and len(value) == 3 and all(isinstance(cell, str) for cell in value):
        value = dict(zip(("L1", "L2", "L3"), value, strict=True))
    if not isinstance(value, dict | list):
        yield path, "null" if value is None else str(value)
    elif depth < _MAX_JSON_DEPTH:
        if path and isinstance(value, dict) and {"value", "unit"} <= value.keys():
            value = {f"value ({value['unit']})" if key == "value" else key: inner for key, inner in value.items()}
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(inner, f"{path}.{key}" if path else str(key), depth + 1)


_DECODER = json.JSONDecoder(parse_float=str, parse_int=str)


def json_cells(line: str) -> dict[str, str] | None:
    """The values of the JSON on this line, which may follow a topic's name. None if there is none."""
    start = re.match(r"\s*(?=\[)|[^\s{,;\"]*\s*(?=\{)", line)
    try:
        value, end = _DECODER.raw_decode(line, start.end() if start else len(line))
    except (ValueError, RecursionError):
        return None
    if line[end:].strip(" \t,]"):
        return None
    leaves = _leaves(value, "", 0)
    # JSON can spell half of a surrogate pair, which is no text.
    if "\\u" in line:
        return {key.encode(errors="replace").decode(): cell.encode(errors="replace").decode() for key, cell in leaves}
    return dict(leaves)


@dataclass(frozen=True)
class JsonLines:
    """One object a line. A key that an object lacks is a null cell, as the line is some other message."""

    keys: Sequence[str]
    separator = ","

    def __call__(self, lines: Lines, positions: Sequence[int]) -> Block:
        written = lines.split()
        objects = [json_cells(line.rpartition(NUL_RUN)[2]) or {} for line in written]
        columns = [pa.array([cells.get(self.keys[at]) for cells in objects], pa.string()) for at in positions]
        return Block(columns, lines.first, lines, torn=[row for row, line in enumerate(written) if NUL_RUN in line])
