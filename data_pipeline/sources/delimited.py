"""Columns from delimited text, with errors that name the file and the line."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from data_pipeline.errors import InputError
from data_pipeline.files import bounded_lines

_HEAD_LINES = 2000
_BLANKS = ("", " ", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL", "None")
_GROUPED = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Dialect:
    path: Path
    separator: str
    decimal: str
    first_line: int
    columns: tuple[str, ...]


def _lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        yield from bounded_lines(file, f"{path}, ")


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator), [])]


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", cell, re.ASCII))


def sniff(
    path: Path,
    is_start: Callable[[list[str]], bool],
    expected: str,
    header: bool = True,
    separators: str = ",;\t|",
) -> Dialect:
    """Find the first line that `is_start` accepts: the header or, without one, the first row of data."""
    head = list(islice(_lines(path), _HEAD_LINES))
    for number, line in enumerate(head[:50]):
        for separator in separators:
            if (cells := _cells(line, separator)) and is_start(cells):
                rows = [_cells(row, separator) for row in head[number + header :]]
                decimal = _decimal(path, separator, [cell for row in rows for cell in row])
                return Dialect(path, separator, decimal, number + header, tuple(cells))
    raise InputError(f"{path}: expected {expected}, but line 1 is {(head or [''])[0][:80]!r}.")


def _decimal(path: Path, separator: str, cells: list[str]) -> str:
    marked = [cell for cell in cells if ("," in cell or "." in cell) and is_number(cell)]
    certain = [cell for cell in marked if not _GROUPED.fullmatch(cell)]
    if marked and not certain and (separator != "," or "," in marked[0]):
        raise InputError(f"{path}: {marked[0]} may be a decimal or a thousands mark. Save numbers ungrouped.")
    return "," if any("," in cell for cell in certain) else "."


def read(dialect: Dialect, types: Mapping[int, pa.DataType]) -> dict[int, pa.ChunkedArray]:
    """The columns at these positions. A blank cell is null, and an empty row is passed over."""
    names = [str(position) for position in range(len(dialect.columns))]
    try:
        table = pyarrow.csv.read_csv(
            pa.memory_map(bytes(dialect.path)),
            pyarrow.csv.ReadOptions(skip_rows=dialect.first_line, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.separator,
                invalid_row_handler=lambda row: "error" if row.text.strip(dialect.separator + " ") else "skip",
            ),
            pyarrow.csv.ConvertOptions(
                column_types={str(position): kind for position, kind in types.items()},
                include_columns=[str(position) for position in types],
                decimal_point=dialect.decimal,
                null_values=_BLANKS,
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid as error:
        raise InputError(_first_fault(dialect, types) or f"{dialect.path}: no rows can be read ({error}).") from None
    return {position: table[str(position)] for position in types}


def read_timed(dialect: Dialect, time: int, values: list[int]) -> tuple[np.ndarray, list[np.ndarray]]:
    """Unix times in milliseconds and columns of watts, for the rows that have a time."""
    columns = read(dialect, {time: pa.float64()} | dict.fromkeys(values, pa.float32()))
    time_s = columns[time].to_numpy()
    timed = (time_s > -1e11) & (time_s < 1e11)
    if (~timed & ~np.isnan(time_s)).any():
        raise InputError(f"{dialect.path}: {np.nanmax(np.abs(time_s)):.0f} is not a time in Unix seconds.")
    rows = slice(None) if timed.all() else timed
    found = np.rint(time_s[rows] * 1000).astype(np.int64), [columns[value].to_numpy()[rows] for value in values]
    del columns
    pa.default_memory_pool().release_unused()
    return found


def _first_fault(dialect: Dialect, types: Mapping[int, pa.DataType]) -> str | None:
    numeric = [position for position, kind in types.items() if pa.types.is_floating(kind)]
    other_mark = "," if dialect.decimal == "." else "."
    for number, line in islice(enumerate(_lines(dialect.path), 1), dialect.first_line, None):
        cells = _cells(line, dialect.separator)
        where = f"{dialect.path}, line {number}"
        if not any(cells):
            continue
        if len(cells) != len(dialect.columns):
            return f"{where}: expected {len(dialect.columns)} values, found {line[:80]!r}. Mend or delete it."
        for cell in (cells[position] for position in numeric):
            if cell not in _BLANKS and (other_mark in cell or not is_number(cell)):
                return f"{where}: {cell[:40]!r} is not a plain number. Mend it or leave the cell blank."
    return None
