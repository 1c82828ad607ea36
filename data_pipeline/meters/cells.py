"""Opens a text file, a Parquet file, a DataFrame or some lines in one form: headings, and blocks of columns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from data_pipeline.errors import InputError
from data_pipeline.meters import text
from data_pipeline.meters.json_lines import JsonLines
from data_pipeline.meters.layout import Layout, find_layout
from data_pipeline.meters.notes import quoted
from data_pipeline.meters.rows import Block
from data_pipeline.meters.text import Lines

HEAD_LINES = 2000
_TEXT_SUFFIXES = (".csv", ".tsv", ".jsonl")
# In a folder, the files with these endings are taken for tables.
SUFFIXES = (".parquet", *_TEXT_SUFFIXES, *map("".join, product(_TEXT_SUFFIXES, text.OPENERS)))
_BLOCK_ROWS = 1 << 18


@dataclass(frozen=True)
class Cells:
    """A table whose cells have not been parsed yet."""

    headings: list[str]
    head: list[pa.Array]
    """The first rows of every column."""
    blocks: Callable[[Sequence[int]], Iterator[Block]]
    """`blocks(positions)` reads the columns at these positions, from the table's start."""
    layout: Layout | None = None
    """How the lines are split, if the table is text."""

    @property
    def is_json(self) -> bool:
        """Whether the table is lines of JSON."""
        return self.layout is not None and isinstance(self.layout.split, JsonLines)

    @property
    def separator(self) -> str:
        """The character between cells. A table that has none is treated as one with commas."""
        return self.layout.split.separator if self.layout else ","


def from_text(read_pieces: Callable[[], Iterable[Lines]], zone: str | None) -> Cells:
    """Open a text. Each call of `read_pieces()` must go through it from its start."""
    lines = text.first_lines(read_pieces(), HEAD_LINES)
    layout = find_layout(lines, zone)

    def blocks(positions: Sequence[int]) -> Iterator[Block]:
        for piece in read_pieces():
            rows = piece.from_line(layout.first_row)
            if rows.count:
                yield layout.split(rows, positions)

    rows_with_digits = [line + "\n" for line in lines[layout.first_row - 1 :] if any(map(str.isdigit, line))]
    head_lines = Lines(layout.first_row, len(rows_with_digits), "".join(rows_with_digits))
    head = layout.split(head_lines, range(len(layout.headings)))
    if len(head.crowded) > head_lines.count / 2:
        raise InputError(
            f"the header has {len(layout.headings)} cells, and rows such as {quoted(head.lines[head.crowded[0]])} have "
            "more. If numbers hold commas, save the file with semicolons. Otherwise give every column a heading."
        )
    return Cells(layout.headings, head.columns, blocks, layout)


def _plain_column(column: pa.Array) -> pa.Array:
    """Decode a categorical column, and replace one of lists or structs by text that is plainly not a reading."""
    if pa.types.is_nested(column.type):
        return pa.repeat("nested", len(column))
    if pa.types.is_dictionary(column.type):
        return column.dictionary_decode()
    return column


def _from_batches(read_batches: Callable[[], Iterable[pa.RecordBatch]]) -> Cells:
    def blocks(positions: Sequence[int]) -> Iterator[Block]:
        first_row = 1
        for batch in read_batches():
            yield Block([_plain_column(batch.column(position)) for position in positions], first_row)
            first_row += len(batch)

    first_batch = next(iter(read_batches()), None)
    if first_batch is None or len(first_batch) == 0:
        raise InputError("it has no rows.")
    head = [_plain_column(column[:HEAD_LINES]) for column in first_batch.columns]
    return Cells(first_batch.schema.names, head, blocks)


def _from_frame(frame: pd.DataFrame) -> Cells:
    # The index becomes a column, because it may hold the times, unless it only numbers the rows.
    only_numbers_rows = isinstance(frame.index, pd.RangeIndex)
    frame = frame.rename(columns=str).reset_index(drop=only_numbers_rows, allow_duplicates=True)
    columns = []
    for _, column in frame.items():
        # A column of objects may mix numbers with placeholders, so it is read as text.
        if column.dtype == object:
            column = column.astype("str")
        columns.append(pa.Array.from_pandas(column))
    table = pa.table(columns, names=list(frame.columns))
    return _from_batches(lambda: table.to_batches(_BLOCK_ROWS))


def _parquet_batches(path: Path) -> Iterator[pa.RecordBatch]:
    with path.open("rb") as file:
        yield from pyarrow.parquet.ParquetFile(file).iter_batches(_BLOCK_ROWS)


def open_cells(source: Path | pd.DataFrame | pd.Series, zone: str | None = None) -> Cells:
    """Open a file or a pandas object. `zone` is the user's time zone, which settles abbreviations such as CST."""
    if isinstance(source, pd.DataFrame | pd.Series):
        return _from_frame(pd.DataFrame(source))
    if source.is_dir():
        raise InputError("this is a folder. Name the files in it.")
    if not source.exists():
        raise InputError("there is no such file.")
    if not source.is_file():
        raise InputError("this is a pipe or a device. Save the readings in a file, or give them to `nilm stream`.")
    if source.suffix.lower() in (".xls", ".xlsx", ".ods"):
        raise InputError("this is a spreadsheet's own format. Save it as CSV.")
    if source.suffix.lower() in (".parquet", ".pq"):
        return _from_batches(lambda: _parquet_batches(source))
    return from_text(lambda: text.read_lines(source), zone)
