"""Writes estimates to a CSV or Parquet file, a block at a time."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from data_pipeline.files import atomic
from experiments.homes.blocks import Block, output_columns
from experiments.storage.table_files import guarded

GROUP_ROWS = 1 << 18
"""About this many rows are written or read at a time."""
TIME_TYPE = pa.timestamp("ms", "UTC")
# Arrow writes CSV faster in batches of this many rows than in its default of 1,024.
_CSV_BATCH_ROWS = 8192


def is_parquet(path: Path) -> bool:
    """Whether an output of this name is Parquet. Any other is CSV."""
    return path.suffix.lower() == ".parquet"


def as_table(block: Block, probabilities: bool) -> pa.Table:
    """A block as an Arrow table, with or without the columns of probabilities that follow the residual."""
    columns = {name: block[name] for name in output_columns(block, probabilities)}
    columns["timestamp"] = pa.array(block["timestamp"], TIME_TYPE)
    table = pa.table(columns)
    # Parquet is quicker to write if it need not record, for each cell, that the cell is there.
    return table.cast(pa.schema([field.with_nullable(False) for field in table.schema]))


def _in_groups(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """The tables joined into groups of at least `GROUP_ROWS` rows, apart from the last group."""
    waiting: list[pa.Table] = []
    for table in tables:
        waiting.append(table)
        if sum(map(len, waiting)) >= GROUP_ROWS:
            yield pa.concat_tables(waiting)
            waiting = []
    if waiting:
        yield pa.concat_tables(waiting)


def _with_iso_times(table: pa.Table) -> pa.Table:
    """The table with its times as text such as 2015-01-14T15:00:00Z. Milliseconds are written only if there are any."""
    text = table["timestamp"].cast(pa.timestamp("ms")).cast(pa.string())
    text = pc.replace_substring(text, " ", "T")
    text = pc.replace_substring(text, ".000", "")
    separator = ""
    text = pc.binary_join_element_wise(text, "Z", separator)
    return table.set_column(table.schema.get_field_index("timestamp"), "timestamp", text)


def _as_text(column: pa.ChunkedArray) -> pa.Array:
    """A column of numbers as text. Spelling them is slow and most repeat the one before, so a run is spelt once."""
    values = column.to_numpy()
    starts_run = np.r_[True, values[1:] != values[:-1]]
    run_of_row = np.cumsum(starts_run, dtype=np.int32) - 1
    return pa.array(values[starts_run]).cast(pa.string()).take(run_of_row)


def _for_csv(table: pa.Table) -> pa.Table:
    """The table with its cells as text. Beside a `meter`, text goes in quotes, so there the numbers stay numbers."""
    table = _with_iso_times(table)
    if "meter" in table.column_names:
        return table
    numbers = {name: _as_text(table[name]) for name in table.column_names if name != "timestamp"}
    return pa.table({"timestamp": table["timestamp"]} | numbers)


def _start_csv(file: BinaryIO, schema: pa.Schema) -> pyarrow.csv.CSVWriter:
    """Writes the header, which Arrow would put in quotes, and returns a writer for the rows."""
    file.write(",".join(schema.names).encode() + b"\n")
    # A meter's name is the only cell that can hold a comma or a quote.
    quoting = "needed" if "meter" in schema.names else "none"
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style=quoting, batch_size=_CSV_BATCH_ROWS)
    return pyarrow.csv.CSVWriter(file, schema, write_options=options)


def write(out: Path, tables: Iterable[pa.Table]) -> None:
    """Writes one or more tables with the same columns as one file. The file appears only once it is whole."""
    groups = _in_groups(tables)
    if not is_parquet(out):
        groups = map(_for_csv, groups)
    first = next(groups)
    with atomic(out) as temporary, temporary.open("wb") as file:
        if is_parquet(out):
            writer = pyarrow.parquet.ParquetWriter(file, first.schema, use_dictionary=["meter"])
        else:
            writer = _start_csv(file, first.schema)
        with writer:
            for group in chain([first], groups):
                writer.write_table(group)


def read(path: Path) -> Iterator[pa.Table]:
    """Reads a Parquet file of estimates back, a group of rows at a time."""
    with path.open("rb") as file:
        for batch in pyarrow.parquet.ParquetFile(file).iter_batches(GROUP_ROWS):
            yield pa.Table.from_batches([batch])


def read_meters(paths: dict[str, Path], out: Path) -> Iterator[pa.Table]:
    """Reads back each named meter's Parquet file, with the name in a first column `meter`, for writing to `out`."""
    for name, path in paths.items():
        # A spreadsheet must not run a name in a CSV file as a formula.
        cell = name if is_parquet(out) else guarded(name)
        for table in read(path):
            yield table.add_column(0, "meter", pa.repeat(cell, len(table)))
