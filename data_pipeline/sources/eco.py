"""Reads the plugs of ECO (Beckel et al., BuildSys 2014), which has a file `HOUSE/PLUG/YYYY-MM-DD.csv` for each day.

A file has one line of watts for each second of its day. A missing reading is -1.
"""

import re
from datetime import date
from pathlib import Path

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.hold import Channel
from data_pipeline.meters.numbers import is_number
from data_pipeline.recording import DAY_MS
from data_pipeline.resample import resample_as_published
from data_pipeline.sources import delimited
from data_pipeline.wiring import ECO_KINDS

PREFIX = "eco_"
NAME_PATTERN = rf"{PREFIX}\d+"
CREDIT = "Contains information from the ECO data set (Beckel et al., BuildSys 2014), under CC BY 4.0."

_FILE_NAME = re.compile(r"\d{4}-\d\d-\d\d\.csv")
_NUMBERED_FOLDER = re.compile(r"\d\d")
_ROW_MS = 1000


def is_day_file(file: Path) -> bool:
    """Return whether a file is named as ECO's are. Its smart meters' files are too."""
    return bool(_FILE_NAME.fullmatch(file.name) and _NUMBERED_FOLDER.fullmatch(file.parent.name))


def plug_of(file: Path) -> tuple[str, str] | None:
    """Return the kind and the name of the plug that wrote a day's file, or None if `ECO_KINDS` does not list it."""
    house, plug = file.parent.parent.name, file.parent.name
    if not _NUMBERED_FOLDER.fullmatch(house):
        return None
    kind = ECO_KINDS.get(int(house), {}).get(int(plug))
    return (kind, f"{PREFIX}{int(house)}") if kind else None


def read_day(file: Path, period_s: float) -> Channel:
    """Return the watts of one file on a grid of `period_s`."""
    try:
        start_ms = np.datetime64(date.fromisoformat(file.stem), "ms").astype(np.int64)
    except ValueError:
        raise InputError(f"{file}: its name is no date. Give it the name that it has in ECO.") from None

    def is_row(cells: list[str]) -> bool:
        return is_number(cells[0]) and not any(cells[1:])

    dialect = delimited.sniff(file, is_row, "one number of watts on each line", header=False)
    (watts,) = delimited.read_columns(dialect, [0])
    time_ms = start_ms + _ROW_MS * np.arange(len(watts))
    # Missing readings are left out, so that the reading before a short silence holds.
    is_known = (watts >= 0) & (time_ms < start_ms + DAY_MS)
    (channel,) = resample_as_published(time_ms[is_known], [watts[is_known]], period_s, mains=False)
    return channel
