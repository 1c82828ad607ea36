"""Reads users' own tables. Each file is one house, with times, the whole home's power and any appliances' power."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from data_pipeline.hold import MAX_SILENCE_S, Channel
from data_pipeline.meters.cells import SUFFIXES
from data_pipeline.meters.readings import Readings, read_meter
from data_pipeline.meters.series import Series
from data_pipeline.recording import Recording
from data_pipeline.resample import resample, to_recording
from data_pipeline.sources.house import House, files_in

# A plug that writes only on change is silent for as long as its appliance is off, so its readings hold for a week.
PLUG_HOLD_S = 7 * 86_400
_COMPRESSION_SUFFIX = re.compile(r"\.(gz|bz2|xz|zip)$", re.IGNORECASE)


def house_id(file: Path) -> str:
    """Return the file's name without its suffixes. A colon would start a range in a spec, so it is replaced."""
    uncompressed = _COMPRESSION_SUFFIX.sub("", file.name)
    return Path(uncompressed).stem.replace(":", "_")


def find(path: Path, appliances: Sequence[str]) -> list[House]:
    """List a house for each table in a folder. A file that is named directly may have any suffix."""
    files = [file for file in files_in(path) if file == path or file.name.lower().endswith(SUFFIXES)]
    return [House("table", house_id(file), (file,), read) for file in files]


def _resample_plug(plug: Series, home: Readings, period_s: float) -> Channel:
    """Resample a plug that has its own times."""
    if not home.hold_s:
        return resample(plug.time_ms, [plug.values], period_s)[0]
    # A blank reading after the end of the table makes the plug's last reading hold until then.
    end_ms = max(home.time_ms[-1], plug.time_ms[-1]) + round(period_s * 1000)
    time_ms = np.r_[plug.time_ms, end_ms]
    watts = np.r_[plug.values, np.nan]
    return resample(time_ms, [watts], period_s, PLUG_HOLD_S)[0]


def _describe_span(home: Readings) -> str:
    first, last = pd.to_datetime(home.time_ms[[0, -1]], unit="ms", utc=True).tz_convert(home.zone)
    return f"{first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M} {home.zone_name}"


def read(house: House, period_s: float | None) -> Recording:
    """Read a table. A missing reading of the home makes a gap, and one of an appliance makes that appliance unknown."""
    home = read_meter(house.files[0], house.reading, MAX_SILENCE_S, appliances=True)
    period_s = period_s or home.period_s

    # The plugs that share the home's rows are resampled together with it, which is faster.
    same_rows_w = {name: plug.values for name, plug in home.appliances.items() if plug.time_ms is home.time_ms}
    aggregate, *channels = resample(home.time_ms, [home.watts, *same_rows_w.values()], period_s, home.hold_s)
    same_rows = dict(zip(same_rows_w, channels, strict=True))
    plugs = {}
    for name, plug in home.appliances.items():
        plugs[name] = same_rows[name] if name in same_rows else _resample_plug(plug, home, period_s)

    recording = to_recording(house.name, period_s, aggregate, plugs)
    understood = home.understood | {"Span": _describe_span(home)}
    return replace(recording, notes=tuple(home.notes), understood=tuple(understood.items()))
