"""Refuses an output file whose contents would be lost. Only estimates as nilmjax wrote them are ever replaced.

A plain CSV file has no room for a signature, so the proof is the whole file: its columns, the spelling of its first
row, and the sum of every row.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from data_pipeline.errors import InputError
from experiments.homes.blocks import ALWAYS_ON, probability_column, unexplained_w
from experiments.homes.output import GROUP_ROWS, TIME_TYPE, is_parquet
from experiments.storage.writing import check_writable

_MAX_LINE_BYTES = 100_000
# The stored residual may differ by this much from the one that the other columns give.
_ROUNDING_W = 0.5

# A row as `output.write` spells it. If it starts with a meter's name, then both the name and the time are in quotes.
_TIME = rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{3})?Z"
_METER_AND_TIME = rb'".*","%s"' % _TIME
_NUMBERS = rb"(,[-+.e\d]+)+"
_CSV_ROW = re.compile(rb"(%s|%s)%s\n" % (_TIME, _METER_AND_TIME, _NUMBERS))


def _parts_of(columns: list[str]) -> list[str] | None:
    """The appliances and any base load, if these are exactly the columns of a file of estimates. Otherwise None."""
    if columns[:1] == ["meter"]:
        columns = columns[1:]
    if columns[:2] != ["timestamp", "aggregate"]:
        return None
    estimated = columns[2:]
    # At least one appliance comes before the residual.
    if "residual" not in estimated[1:]:
        return None
    residual_index = estimated.index("residual")
    parts = estimated[:residual_index]
    probabilities = estimated[residual_index + 1 :]
    if probabilities and probabilities != [probability_column(name) for name in parts if name != ALWAYS_ON]:
        return None
    return parts


def _adds_up(batch: pa.RecordBatch, parts: list[str]) -> bool:
    """Whether no cell is empty, and the residual is what the parts leave of the aggregate."""
    if any(column.null_count for column in batch.columns):
        return False
    expected_w = unexplained_w(batch["aggregate"].to_numpy(), [batch[name].to_numpy() for name in parts])
    return np.allclose(batch["residual"].to_numpy(), expected_w, rtol=0, atol=_ROUNDING_W)


def _is_our_parquet(file: BinaryIO) -> bool:
    parquet = pyarrow.parquet.ParquetFile(file)
    schema = parquet.schema_arrow
    parts = _parts_of(schema.names)
    # pandas and most other programs leave their own metadata in a file that they save.
    if parts is None or schema.metadata or schema.field("timestamp").type != TIME_TYPE:
        return False
    return all(_adds_up(batch, parts) for batch in parquet.iter_batches(GROUP_ROWS))


def _is_our_csv(file: BinaryIO) -> bool:
    header = file.readline(_MAX_LINE_BYTES).decode(errors="replace")
    first_row = file.readline(_MAX_LINE_BYTES)
    columns = header.removesuffix("\n").split(",")
    parts = _parts_of(columns)
    if parts is None or not _CSV_ROW.fullmatch(first_row):
        return False

    file.seek(0)
    column_types = dict.fromkeys(columns, pa.float32()) | {"meter": pa.string(), "timestamp": TIME_TYPE}
    batches = pyarrow.csv.open_csv(file, convert_options=pyarrow.csv.ConvertOptions(column_types=column_types))
    return all(_adds_up(batch, parts) for batch in batches)


def _holds_our_estimates(path: Path) -> bool:
    with path.open("rb") as file:
        try:
            return _is_our_parquet(file) if is_parquet(path) else _is_our_csv(file)
        except pa.ArrowException, KeyError, TypeError:
            return False


def check_out(out: Path, inputs: Sequence[Path]) -> None:
    """Raises an `InputError` unless estimates can be written to `out` without replacing an input or any other work."""
    if out.suffix.lower() not in (".csv", ".parquet") or out.is_dir():
        raise InputError(f"--out {out} must be a file that ends in .csv or .parquet.")
    if out.exists():
        if any(path.exists() and out.samefile(path) for path in inputs):
            raise InputError(f"--out {out} is one of the input files. Choose another name.")
        if out.stat().st_size > 0 and not _holds_our_estimates(out):
            raise InputError(
                f"--out {out} holds something other than estimates as nilmjax wrote them. "
                "Choose another name, or delete it."
            )
    check_writable(out.parent)
