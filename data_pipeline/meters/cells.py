"""A text file, a Parquet file, a DataFrame or some lines, as headings and blocks of columns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from data_pipeline.errors import InputError
from data_pipeline.meters import text
from data_pipeline.meters.layout import Layout, find_layout
from data_pipeline.meters.rows import Block, JsonLines
from data_pipeline.meters.text import Lines

HEAD_LINES = 2000
# The files of a folder that are taken for tables.
SUFFIXES = (".parquet", *(kind + packed for kind in (".csv", ".tsv", ".jsonl") for packed in ("", *text.OPENERS)))
_BLOCK_ROWS = 1 << 18


@dataclass(frozen=True)
class Cells:
    """`head` holds the first rows of every column, and `blocks(positions)` reads those columns from the start."""

    headings: list[str]
    head: list[pa.Array]
    blocks: Callable[[Sequence[int]], Iterator[Block]]
    layout: Layout | None = None

    @property
    def is_json(self) -> bool:
        return self.layout is not None and isinstance(self.layout.split, JsonLines)

    @property
    def separator(self) -> str:
        return self.layout.split.separator if self.layout else ","


def from_text(pieces: Callable[[], Iterable[Lines]], zone: str | None) -> Cells:
    """`pieces()` goes through the text from its start."""
    lines = text.first_lines(pieces(), HEAD_LINES)
    layout = find_layout(lines, zone)

    def blocks(positions: Sequence[int]) -> Iterator[Block]:
        for piece in pieces():
            rows = piece.from_line(layout.first_row)
            if rows.count:
                yield layout.split(rows, positions)

    filled = [line + "\n" for line in lines[layout.first_row - 1 :] if any(map(str.isdigit, line))]
    head = layout.split(Lines(layout.first_row, len(filled), "".join(filled)), range(len(layout.headings)))
    if 2 * len(head.crowded) > len(filled):
        raise InputError(
            f"the header has {len(layout.headings)} cells, and rows such as {head.lines[head.crowded[0]][:60]!r} have "
            "more. If numbers hold commas, save the file with semicolons. Otherwise give every column a heading."
        )
    return Cells(layout.headings, head.columns, blocks, layout)


def _from_batches(batches: Callable[[], Iterable[pa.RecordBatch]]) -> Cells:
    def plain(column: pa.Array) -> pa.Array:
        if pa.types.is_nested(column.type):
            return pa.repeat("nested", len(column))
        return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column

    def blocks(positions: Sequence[int]) -> Iterator[Block]:
        first = 1
        for batch in batches():
            yield Block([plain(batch.column(at)) for at in positions], first)
            first += len(batch)

    batch = next(iter(batches()), None)
    if batch is None or not len(batch):
        raise InputError("it has no rows.")
    return Cells(batch.schema.names, [plain(column[:HEAD_LINES]) for column in batch.columns], blocks)


def _from_frame(frame: pd.DataFrame) -> Cells:
    frame = frame.rename(columns=str).reset_index(drop=isinstance(frame.index, pd.RangeIndex), allow_duplicates=True)
    # A column of objects may mix numbers with placeholders, so it is read as text.
    columns = [pa.Array.from_pandas(c.astype("str") if c.dtype == object else c) for _, c in frame.items()]
    table = pa.table(columns, names=list(frame.columns))
    return _from_batches(lambda: table.to_batches(_BLOCK_ROWS))


def _parquet_batches(path: Path) -> Iterator[pa.RecordBatch]:
    with path.open("rb") as file:
        yield from pyarrow.parquet.ParquetFile(file).iter_batches(_BLOCK_ROWS)


def open_cells(source: Path | pd.DataFrame | pd.Series, zone: str | None = None) -> Cells:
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
