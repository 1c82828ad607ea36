"""Reads REDD in the form that the GRU+BERT paper used: one file `redd_houseH_i.csv` for each unbroken segment."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int

from data_pipeline.appliances import APPLIANCES, canonical
from data_pipeline.reading_filter import MAX_AGGREGATE_W
from data_pipeline.recording import DAY_MS, Recording
from data_pipeline.resample import resample_rows
from data_pipeline.sources import delimited
from data_pipeline.sources.house import House, files_in

PERIOD_S = 3.5
# The files have no times, so segment i starts i times this long after the Unix epoch. It is a multiple of the period.
SEGMENT_SPACING_MS = 70 * DAY_MS

_FILE_NAME = re.compile(r"redd_house(\d+)_(\d{1,3})\.csv", re.IGNORECASE)
_AGGREGATE = "main"


@dataclass(frozen=True)
class _Segment:
    """The rows of one file, with a column of watts for the aggregate and for each appliance that it has."""

    time_ms: Int[np.ndarray, "rows"]
    columns_w: dict[str, Float[np.ndarray, "rows"]]

    def watts(self, name: str) -> Float[np.ndarray, "rows"]:
        """Return a column, which is NaN throughout if the file does not have it."""
        if name in self.columns_w:
            return self.columns_w[name]
        return np.full(len(self.time_ms), np.nan)


def find(path: Path, appliances: Sequence[str]) -> list[House]:
    """List the houses that have segment files at this path."""
    files_by_house = defaultdict(list)
    for file in files_in(path):
        match = _FILE_NAME.fullmatch(file.name)
        if match:
            files_by_house[match[1]].append(file)
    return [House("redd", number, tuple(files), read, dated=False) for number, files in files_by_house.items()]


def _is_header(cells: list[str]) -> bool:
    return any(canonical(cell) == _AGGREGATE for cell in cells)


def _read_segment(path: Path) -> _Segment:
    dialect = delimited.sniff(path, _is_header, expected=f"a column named {_AGGREGATE}")
    names = [canonical(heading) for heading in dialect.columns]
    positions = [position for position, name in enumerate(names) if name in (*APPLIANCES, _AGGREGATE)]
    columns_w = {}
    for position, watts in zip(positions, delimited.read_columns(dialect, positions), strict=True):
        columns_w[names[position]] = watts

    is_filled = ~np.isnan(np.stack(list(columns_w.values()))).all(axis=0)
    segment_number = int(path.stem.rpartition("_")[2])
    time_ms = segment_number * SEGMENT_SPACING_MS + np.arange(is_filled.sum()) * round(PERIOD_S * 1000)
    return _Segment(time_ms, {name: watts[is_filled] for name, watts in columns_w.items()})


def read(house: House, period_s: float | None) -> Recording:
    """Read all the segment files of a house into one recording."""
    segments = [_read_segment(file) for file in house.files]
    time_ms = np.concatenate([segment.time_ms for segment in segments])
    aggregate_w = np.concatenate([segment.watts(_AGGREGATE) for segment in segments])
    plugs_w = {}
    for name in APPLIANCES:
        if any(name in segment.columns_w for segment in segments):
            plugs_w[name] = np.concatenate([segment.watts(name) for segment in segments])
    return resample_rows(house.name, period_s or PERIOD_S, time_ms, aggregate_w, plugs_w, max_plug_w=MAX_AGGREGATE_W)
