"""Users' own tables, one house a file: times, the whole home's power and any appliances'."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from data_pipeline.meters.cells import SUFFIXES
from data_pipeline.meters.readings import Readings, read_meter
from data_pipeline.meters.series import Series
from data_pipeline.recording import Recording
from data_pipeline.resample import MAX_SILENCE_S, Channel, resample, to_recording
from data_pipeline.sources.house import House, files_in

# A plug that writes on change is silent for as long as its appliance is off.
_PLUG_HOLD_S = 7 * 86_400


def find(path: Path, appliances: Sequence[str]) -> list[House]:
    files = [file for file in files_in(path) if file == path or file.name.lower().endswith(SUFFIXES)]
    stems = [Path(re.sub(r"(?i)\.(gz|bz2|xz|zip)$", "", file.name)).stem for file in files]
    return [House("table", stem.replace(":", "_"), (file,), read) for stem, file in zip(stems, files, strict=True)]


def _plug_on_grid(plug: Series, home: Readings, period_s: float) -> Channel:
    if not home.hold_s:
        return resample(plug.time_ms, [plug.values], period_s)[0]
    end_ms = max(home.time_ms[-1], plug.time_ms[-1]) + round(period_s * 1000)
    return resample(np.r_[plug.time_ms, end_ms], [np.r_[plug.values, np.nan]], period_s, _PLUG_HOLD_S)[0]


def read(house: House, period_s: float | None) -> Recording:
    """Where the home's reading is missing there is a gap. Where an appliance's is, that appliance is unknown."""
    home = read_meter(house.files[0], house.reading, MAX_SILENCE_S, appliances=True)
    period_s = period_s or home.period_s
    in_rows = {name: plug.values for name, plug in home.appliances.items() if plug.time_ms is home.time_ms}
    aggregate, *channels = resample(home.time_ms, [home.watts, *in_rows.values()], period_s, home.hold_s)
    on_grid = dict(zip(in_rows, channels, strict=True))
    plugs = {name: on_grid.get(name) or _plug_on_grid(plug, home, period_s) for name, plug in home.appliances.items()}
    recording = to_recording(house.name, period_s, aggregate, plugs)
    first, last = pd.to_datetime(home.time_ms[[0, -1]], unit="ms", utc=True).tz_convert(home.zone)
    understood = home.understood | {"Span": f"{first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M} {home.zone_name}"}
    return replace(recording, notes=tuple(home.notes), understood=tuple(understood.items()))
