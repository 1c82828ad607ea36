"""Estimates to CSV or Parquet, a block at a time."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from data_pipeline.errors import InputError
from data_pipeline.files import atomic
from experiments.homes.meter import Columns
from experiments.storage.table_files import guarded
from experiments.storage.writing import check_writable

_GROUP_ROWS = 1 << 18
_TIME = pa.timestamp("ms", "UTC")
_MAX_LINE_BYTES = 100_000
_ROUNDING_W = 0.5
# A row as `write` spells it: with a meter's name, both that and the time are quoted.
_CSV_TIME = rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{3})?Z"
_CSV_ROW = re.compile(rb'(%s|".*","%s")(,[-+.e\d]+)+\n' % (_CSV_TIME, _CSV_TIME))


def as_table(block: Columns, probabilities: bool) -> pa.Table:
    names = list(block)
    kept = names if probabilities else names[: names.index("residual") + 1]
    return pa.table({name: block[name] for name in kept} | {"timestamp": pa.array(block["timestamp"], _TIME)})


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


def _appliances(names: list[str]) -> list[str] | None:
    """The appliances, if these are exactly the columns that `write` is given."""
    names = names[1:] if names[:1] == ["meter"] else names
    if names[:2] != ["timestamp", "aggregate"] or "residual" not in names[3:]:
        return None
    appliances, probabilities = names[2 : names.index("residual")], names[names.index("residual") + 1 :]
    return appliances if probabilities in ([], [f"{name}_on" for name in appliances]) else None


def _adds_up(batch: pa.RecordBatch, appliances: list[str]) -> bool:
    """Whether no cell is empty, and the residual is what the appliances leave of the aggregate."""
    if any(column.null_count for column in batch.columns):
        return False
    left_w = batch["aggregate"].to_numpy() - sum(batch[name].to_numpy() for name in appliances)
    return np.allclose(batch["residual"].to_numpy(), np.maximum(left_w, 0), rtol=0, atol=_ROUNDING_W)


def _is_our_parquet(file: BinaryIO) -> bool:
    stored = pyarrow.parquet.ParquetFile(file)
    schema = stored.schema_arrow
    appliances = _appliances(schema.names)
    # pandas and most other programs leave their own metadata in a file that they save.
    if appliances is None or schema.metadata or schema.field("timestamp").type != _TIME:
        return False
    return all(_adds_up(batch, appliances) for batch in stored.iter_batches(_GROUP_ROWS))


def _is_our_csv(file: BinaryIO) -> bool:
    names = file.readline(_MAX_LINE_BYTES).decode(errors="replace").removesuffix("\n").split(",")
    appliances = _appliances(names)
    if appliances is None or not _CSV_ROW.fullmatch(file.readline(_MAX_LINE_BYTES)):
        return False
    file.seek(0)
    types = dict.fromkeys(names, pa.float32()) | {"meter": pa.string(), "timestamp": _TIME}
    batches = pyarrow.csv.open_csv(file, convert_options=pyarrow.csv.ConvertOptions(column_types=types))
    return all(_adds_up(batch, appliances) for batch in batches)


def _is_ours(path: Path) -> bool:
    """A plain CSV has no room for a signature, so the proof is the whole file: its columns, spelling and sums."""
    with path.open("rb") as file:
        try:
            return _is_our_parquet(file) if _is_parquet(path) else _is_our_csv(file)
        except (pa.ArrowException, KeyError, TypeError):
            return False


def check_out(out: Path, inputs: Sequence[Path]) -> None:
    if out.suffix.lower() not in (".csv", ".parquet") or out.is_dir():
        raise InputError(f"--out {out} must be a file that ends in .csv or .parquet.")
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise InputError(f"--out {out} is one of the input files. Choose another name.")
    if out.exists() and out.stat().st_size and not _is_ours(out):
        raise InputError(
            f"--out {out} holds something other than estimates as nilmjax wrote them. "
            "Choose another name, or delete it."
        )
    check_writable(out.parent)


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
    with part.open("rb") as file:
        for batch in pyarrow.parquet.ParquetFile(file).iter_batches(_GROUP_ROWS):
            yield pa.Table.from_batches([batch])


def joined(parts: dict[str, Path], out: Path) -> Iterator[pa.Table]:
    """Several meters' Parquet files, under a first column that names each."""
    for name, part in parts.items():
        text = name if _is_parquet(out) else guarded(name)
        yield from (table.add_column(0, "meter", pa.repeat(text, len(table))) for table in read(part))
