"""A plain CSV table, one house a file: a timestamp, an aggregate and a column per appliance."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from data_pipeline.appliances import canonical
from data_pipeline.errors import InputError
from data_pipeline.recording import Recording
from data_pipeline.resample import MAX_SILENCE_S, resample_rows
from data_pipeline.sources import delimited, timestamps
from data_pipeline.sources.house import House, files_in

MAX_PLUG_W = 25_000
TYPICAL_AGGREGATE_W = (20, 20_000)

_TIMES = ("unix", "timestamp", "datetime", "date_time", "time")
_AGGREGATES = ("aggregate", "mains", "main")
# These name other things in a run's files, or are bookkeeping.
_NOT_APPLIANCES = re.compile(r"|date|index|unnamed_\d+|issues|residual|house|seed|model|mean|all|.*_(true|on)")


def find(path: Path, appliances: Sequence[str]) -> list[House]:
    files = [file for file in files_in(path) if file == path or file.suffix.lower() == ".csv"]
    return [House("table", file.stem.replace(":", "_"), (file,), read) for file in files]


def _heading(cell: str) -> tuple[str, float]:
    """The name, and the factor to watts: `Fridge (kW)` is ("fridge", 1000)."""
    name, _, unit = canonical(cell).rpartition("_")
    if name and unit in ("w", "kw"):
        return canonical(name), 1000.0 if unit == "kw" else 1.0
    return canonical(cell), 1.0


def _is_header(cells: list[str]) -> bool:
    names = {_heading(cell)[0] for cell in cells}
    return bool(names.intersection(_TIMES) and names.intersection(_AGGREGATES))


def _period_s(path: Path, time_ms: np.ndarray) -> float:
    steps_ms = np.diff(np.unique(time_ms))
    if not len(steps_ms):
        raise InputError(f"{path} has readings at one time only.")
    period_s = max(round(float(np.median(steps_ms)) / 1000), 1)
    if period_s > MAX_SILENCE_S:
        raise InputError(f"{path} has a reading every {period_s} s. At least one every {MAX_SILENCE_S} s is needed.")
    if len(time_ms) >= 3 * (len(steps_ms) + 1) and period_s == 60:
        raise InputError(f"{path}: many rows share each time, so the seconds were lost. Save times with seconds.")
    return float(period_s)


def read(house: House, period_s: float | None) -> Recording:
    """A blank appliance cell is unknown. A blank aggregate is a gap."""
    (path,) = house.files
    dialect = delimited.sniff(path, _is_header, "a header with a timestamp and an aggregate column")
    names, factors = zip(*map(_heading, dialect.columns), strict=True)
    time = names.index(next(name for name in _TIMES if name in names))
    powers = {at: name for at, name in enumerate(names) if name not in _TIMES and not _NOT_APPLIANCES.fullmatch(name)}
    powers = {at: "aggregate" if name in _AGGREGATES else name for at, name in powers.items()}
    powers = {at: name for at, name in powers.items() if name == "aggregate" or at not in dialect.worded}
    if energies := [dialect.columns[at] for at, name in powers.items() if re.search(r"_k?wh$", name)]:
        raise InputError(f"{path}: the column {energies[0]} holds energy. Give mean power in W or kW, or remove it.")
    if repeated := [name for name in powers.values() if list(powers.values()).count(name) > 1]:
        raise InputError(f"{path}: more than one column stands for {repeated[0]}. Rename or remove one.")
    columns = delimited.read(dialect, {time: pa.string()} | dict.fromkeys(powers, pa.float32()))
    text = columns[time].to_pandas().str.strip()
    timed = text.notna().to_numpy()
    if not timed.any():
        raise InputError(f"{path} has a header and no readings.")
    time_ms = timestamps.parse(path, text[timed])
    plugs_w = {name: columns[at].to_numpy()[timed] * np.float32(factors[at]) for at, name in powers.items()}
    aggregate_w = plugs_w.pop("aggregate")
    median_w = np.median(aggregate_w[aggregate_w > 0]) if (aggregate_w > 0).any() else 0
    if not TYPICAL_AGGREGATE_W[0] <= median_w <= TYPICAL_AGGREGATE_W[1]:
        raise InputError(
            f"{path}: the aggregate's median is {median_w:g}, which is no house's power in watts. "
            "If the columns are in kilowatts, end each heading with (kW)."
        )
    own_period_s = _period_s(path, time_ms)
    return resample_rows(house.name, period_s or own_period_s, time_ms, aggregate_w, plugs_w, MAX_PLUG_W)
