"""Reads the data sets that keep each meter in a file of its own, `house_N/channel_M.dat`.

These are UK-DALE (Kelly and Knottenbelt, 2015) and raw REDD (Kolter and Johnson, 2011).
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int

from data_pipeline.errors import InputError
from data_pipeline.hold import Channel
from data_pipeline.meters.numbers import is_number
from data_pipeline.recording import Recording
from data_pipeline.resample import resample_as_published, to_recording
from data_pipeline.sources import delimited, redd
from data_pipeline.sources.house import House
from data_pipeline.wiring import REDD_CHANNELS, UKDALE_CHANNELS, Wiring


@dataclass(frozen=True)
class Dataset:
    """What differs between the two data sets."""

    period_s: float
    mains: list[int]
    """The channels that add up to the aggregate."""
    mains_label: str
    """What `labels.dat` calls channel 1. This tells the data sets apart."""
    houses: dict[int, Wiring]


DATASETS = {
    "ukdale": Dataset(period_s=6.0, mains=[1], mains_label="aggregate", houses=UKDALE_CHANNELS),
    "redd": Dataset(period_s=redd.PERIOD_S, mains=[1, 2], mains_label="mains", houses=REDD_CHANNELS),
}

# UK-DALE's channel 1 is apparent power. Houses 1, 2 and 5 also have this file, which has a line for each second with
# the time, the active power, the apparent power and the voltage. Here it goes by a number that no real channel has.
ACTIVE_MAINS_FILE = "mains.dat"
_ACTIVE_MAINS_CHANNEL = 0
_ACTIVE_MAINS_COLUMNS = 4
_CHANNEL_COLUMNS = 2


def _dataset_name(folder: Path) -> str:
    """Tell from a house's `labels.dat` which data set it belongs to."""
    labels = folder / "labels.dat"
    if not labels.exists():
        raise InputError(f"{labels} is missing. It tells UK-DALE from REDD: copy it from the data set.")
    text = labels.read_text(encoding="utf-8-sig", errors="replace").lower()
    for name, dataset in DATASETS.items():
        if re.search(rf"^\s*1\s+{dataset.mains_label}", text, re.MULTILINE):
            return name
    raise InputError(f"{labels}, line 1: expected '1 aggregate' (UK-DALE) or '1 mains' (REDD).")


def _channel_file(folder: Path, channel: int) -> Path:
    if channel == _ACTIVE_MAINS_CHANNEL:
        return folder / ACTIVE_MAINS_FILE
    return folder / f"channel_{channel}.dat"


def _channel_files(folder: Path, mains: Sequence[int], wiring: Wiring) -> list[Path]:
    """Return the files of the aggregate and of the appliances."""
    channels = list(mains)
    for appliance_channels in wiring.values():
        channels += appliance_channels
    return [_channel_file(folder, channel) for channel in channels]


def find(path: Path, appliances: Sequence[str]) -> list[House]:
    """List the `house_N` folders in a folder, or that folder itself. Only the named appliances will be read, if any."""
    houses = []
    for folder in [path.resolve(), *sorted(path.glob("*"))]:
        match = re.fullmatch(r"house_(\d+)", folder.name.lower())
        if not match or not folder.is_dir():
            continue
        number = int(match[1])
        dataset_name = _dataset_name(folder)
        dataset = DATASETS[dataset_name]
        if number not in dataset.houses:
            continue

        wiring = dataset.houses[number]
        if appliances:
            wiring = {name: channels for name, channels in wiring.items() if name in appliances}
        files = _channel_files(folder, dataset.mains, wiring)
        active_mains = dataset_name == "ukdale" and (folder / ACTIVE_MAINS_FILE).exists()
        if active_mains:
            files.append(folder / ACTIVE_MAINS_FILE)
        houses.append(House(dataset_name, str(number), tuple(files), partial(_read, wiring), active_mains=active_mains))
    return houses


def read_channel(path: Path) -> tuple[Int[np.ndarray, "readings"], Float[np.ndarray, "readings"]]:
    """Read a file whose lines hold Unix seconds and watts. Return the times, in milliseconds, and the watts."""
    column_count = _ACTIVE_MAINS_COLUMNS if path.name == ACTIVE_MAINS_FILE else _CHANNEL_COLUMNS

    def is_row(cells: list[str]) -> bool:
        return len(cells) >= _CHANNEL_COLUMNS and not any(cells[column_count:]) and is_number(cells[0])

    dialect = delimited.sniff(path, is_row, "lines of Unix seconds and watts", header=False, separators=" \t;,")
    time_ms, (watts,) = delimited.read_timed(dialect, time_position=0, power_positions=[1])
    return time_ms, watts


def assemble(
    house: House,
    mains: Sequence[int],
    wiring: Wiring,
    read_meter: Callable[[int], tuple[np.ndarray, np.ndarray]],
    period_s: float | None,
) -> Recording:
    """Make a house's recording from its channels. `read_meter(channel)` returns milliseconds and watts."""
    grid_period_s = period_s or DATASETS[house.dataset].period_s

    def resampled(channel: int, is_mains: bool) -> Channel:
        time_ms, watts = read_meter(channel)
        if not is_mains:
            watts = np.where(np.isfinite(watts) & (watts >= 0), watts, np.nan)
        return resample_as_published(time_ms, [watts], grid_period_s, is_mains)[0]

    def added_up(channels: Sequence[int], is_mains: bool) -> Channel:
        total = resampled(channels[0], is_mains)
        for channel in channels[1:]:
            total = total + resampled(channel, is_mains)
        return total

    aggregate = added_up(mains, is_mains=True)
    plugs = {}
    for name, channels in wiring.items():
        # Each appliance moves to the aggregate's bins at once, so that its own bins do not have to stay in memory.
        plugs[name] = Channel(aggregate.bins, added_up(channels, is_mains=False).at(aggregate.bins))
    return to_recording(house.name, grid_period_s, aggregate, plugs)


def _read(wiring: Wiring, house: House, period_s: float | None) -> Recording:
    folder = house.files[0].parent
    mains = [_ACTIVE_MAINS_CHANNEL] if house.active_mains else DATASETS[house.dataset].mains
    for file in _channel_files(folder, mains, wiring):
        if not file.exists():
            raise InputError(
                f"The channel file {file} is missing. Restore it or, if it is an appliance's, "
                "name the other appliances with --appliances."
            )
    return assemble(house, mains, wiring, lambda channel: read_channel(_channel_file(folder, channel)), period_s)
