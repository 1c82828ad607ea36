"""REDD as preprocessed into unbroken segments, `redd_houseH_i.csv`: the GRU+BERT paper's data."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from data_pipeline.appliances import APPLIANCES, canonical
from data_pipeline.reading_filter import MAX_AGGREGATE_W
from data_pipeline.recording import DAY_MS, Recording
from data_pipeline.resample import resample_rows
from data_pipeline.sources import delimited
from data_pipeline.sources.house import House, files_in

PERIOD_S = 3.5
# The files have no times. Segment i is placed i times this far into 1970, a multiple of the period.
SEGMENT_SPACING_MS = 70 * DAY_MS

_NAME = re.compile(r"redd_house(\d+)_(\d{1,3})\.csv", re.IGNORECASE)


def find(path: Path, appliances: Sequence[str]) -> list[House]:
    files = defaultdict(list)
    for file in files_in(path):
        if match := _NAME.fullmatch(file.name):
            files[match[1]].append(file)
    return [House("redd", number, tuple(found), read, dated=False) for number, found in files.items()]


def _read_segment(path: Path) -> dict[str, np.ndarray]:
    dialect = delimited.sniff(path, lambda cells: "main" in map(canonical, cells), "a column named main")
    names = {at: name for at, name in enumerate(map(canonical, dialect.columns)) if name in (*APPLIANCES, "main")}
    read = delimited.read(dialect, dict.fromkeys(names, pa.float32()))
    columns = {name: read[at].to_numpy() for at, name in names.items()}
    filled = ~np.isnan(list(columns.values())).all(axis=0)
    start_ms = int(path.stem.rpartition("_")[2]) * SEGMENT_SPACING_MS
    time_ms = start_ms + np.arange(filled.sum()) * round(PERIOD_S * 1000)
    return {name: watts[filled] for name, watts in columns.items()} | {"time": time_ms}


def read(house: House, period_s: float | None) -> Recording:
    segments = [_read_segment(file) for file in house.files]

    def joined(name: str) -> np.ndarray:
        return np.concatenate([part.get(name, np.full(len(part["time"]), np.nan)) for part in segments])

    plugs_w = {name: joined(name) for name in APPLIANCES if any(name in part for part in segments)}
    return resample_rows(house.name, period_s or PERIOD_S, joined("time"), joined("main"), plugs_w, MAX_AGGREGATE_W)
