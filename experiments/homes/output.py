"""Estimates to CSV or Parquet, a block at a time."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from data_pipeline.errors import InputError
from data_pipeline.files import atomic
from experiments.homes.meter import Columns
from experiments.reports.text import guarded

_GROUP_ROWS = 1 << 18


def as_table(block: Columns, probabilities: bool) -> pa.Table:
    names = list(block)
    kept = names if probabilities else names[: names.index("residual") + 1]
    return pa.table(
        {name: block[name] for name in kept} | {"timestamp": pa.array(block["timestamp"], pa.timestamp("ms", "UTC"))}
    )


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


def _is_ours(path: Path) -> bool:
    try:
        if _is_parquet(path):
            return "residual" in pyarrow.parquet.read_schema(path).names
        with path.open("rb") as file:
            return b",residual" in file.readline(10_000)
    except pa.ArrowException:
        return False


def check_out(out: Path, inputs: Sequence[Path]) -> None:
    if out.suffix.lower() not in (".csv", ".parquet") or out.is_dir():
        raise InputError(f"--out {out} must be a file that ends in .csv or .parquet.")
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise InputError(f"--out {out} is one of the input files. Choose another name.")
    if out.exists() and out.stat().st_size and not _is_ours(out):
        raise InputError(f"--out {out} holds something other than estimates. Choose another name, or delete it.")


def _grouped(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    waiting: list[pa.Table] = []
    for table in tables:
        waiting.append(table)
        if sum(map(len, waiting)) >= _GROUP_ROWS:
            yield pa.concat_tables(waiting)
            waiting = []
    yield from [pa.concat_tables(waiting)] if waiting else []


def _for_csv(table: pa.Table) -> pa.Table:
    """Times in ISO 8601, without milliseconds unless the period has them."""
    times = table["timestamp"].cast(pa.timestamp("ms")).cast(pa.string())
    text = pc.binary_join_element_wise(pc.replace_substring(pc.replace_substring(times, " ", "T"), ".000", ""), "Z", "")
    return table.set_column(table.schema.get_field_index("timestamp"), "timestamp", text)


def write(out: Path, tables: Iterable[pa.Table]) -> None:
    groups = _grouped(tables) if _is_parquet(out) else map(_for_csv, _grouped(tables))
    first = next(groups)
    with atomic(out) as temporary, temporary.open("wb") as file:
        if _is_parquet(out):
            writer = pyarrow.parquet.ParquetWriter(file, first.schema, use_dictionary=["meter"])
        else:
            file.write(",".join(first.column_names).encode() + b"\n")
            quoting = "needed" if "meter" in first.column_names else "none"
            options = pyarrow.csv.WriteOptions(include_header=False, quoting_style=quoting)
            writer = pyarrow.csv.CSVWriter(file, first.schema, write_options=options)
        with writer:
            for group in chain([first], groups):
                writer.write_table(group)


def read(part: Path) -> Iterator[pa.Table]:
    return (pa.Table.from_batches([batch]) for batch in pyarrow.parquet.ParquetFile(part).iter_batches(_GROUP_ROWS))


def joined(parts: dict[str, Path], out: Path) -> Iterator[pa.Table]:
    """Several meters' Parquet files, under a first column that names each."""
    for name, part in parts.items():
        text = name if _is_parquet(out) else guarded(name)
        yield from (table.add_column(0, "meter", pa.repeat(text, len(table))) for table in read(part))
