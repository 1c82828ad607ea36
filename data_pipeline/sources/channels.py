"""`house_N/channel_M.dat`: UK-DALE (Kelly and Knottenbelt, 2015) and raw REDD (Kolter and Johnson, 2011)."""

import operator
import re
from collections.abc import Callable, Sequence
from functools import partial, reduce
from pathlib import Path

import numpy as np

from data_pipeline.appliances import APPLIANCES
from data_pipeline.errors import InputError
from data_pipeline.recording import Recording
from data_pipeline.resample import Channel, resample_as_published, to_recording
from data_pipeline.sources import delimited, redd
from data_pipeline.sources.house import House

PERIOD_S = {"ukdale": 6.0, "redd": redd.PERIOD_S}
MAINS = {"ukdale": (1,), "redd": (1, 2)}
MAINS_LABEL = {"ukdale": "aggregate", "redd": "mains"}
# UK-DALE's channel 1 is apparent power. Houses 1, 2 and 5 also have this file, with a line a second of the time,
# active power, apparent power and volts. Among the channels' numbers, it goes by one that no channel has.
ACTIVE_MAINS_FILE = "mains.dat"
_ACTIVE_MAINS = 0

# The channels that add up to each of APPLIANCES. Labels vary between houses, so numbers decide.
_CHANNELS: dict[str, dict[int, tuple[tuple[int, ...], ...]]] = {
    "ukdale": {
        1: ((12,), (5,), (6,), (13,), (10,)),
        2: ((14,), (12,), (13,), (15,), (8,)),
        3: ((), (), (), (), (2,)),
        4: ((5,), (), (), (), (3,)),
        5: ((19,), (24,), (22,), (23,), (18,)),
    },
    "redd": {
        1: ((5,), (10, 20), (6,), (11,), ()),
        2: ((9,), (7,), (10,), (6,), ()),
        3: ((7,), (13, 14), (9,), (16,), ()),
        4: ((), (7,), (15,), (), ()),
        5: ((18,), (8, 9), (20,), (3,), ()),
        6: ((8,), (4,), (9,), (), ()),
    },
}
HOUSES = {dataset: tuple(houses) for dataset, houses in _CHANNELS.items()}


def plugs(dataset: str, number: int) -> dict[str, tuple[int, ...]]:
    return {name: found for name, found in zip(APPLIANCES, _CHANNELS[dataset][number], strict=True) if found}


def _dataset(folder: Path) -> str:
    labels = folder / "labels.dat"
    if not labels.exists():
        raise InputError(f"{labels} is missing. It tells UK-DALE from REDD: copy it from the data set.")
    text = labels.read_text(encoding="utf-8-sig", errors="replace").lower()
    for dataset, label in MAINS_LABEL.items():
        if re.search(rf"^\s*1\s+{label}", text, re.MULTILINE):
            return dataset
    raise InputError(f"{labels}, line 1: expected '1 aggregate' (UK-DALE) or '1 mains' (REDD).")


def _file(folder: Path, number: int) -> Path:
    return folder / (ACTIVE_MAINS_FILE if number == _ACTIVE_MAINS else f"channel_{number}.dat")


def find(path: Path, appliances: Sequence[str]) -> list[House]:
    houses = []
    for folder in [path.resolve(), *sorted(path.glob("*"))]:
        if folder.is_dir() and (match := re.fullmatch(r"house_(\d+)", folder.name.lower())):
            dataset, number = _dataset(folder), int(match[1])
            if number not in HOUSES[dataset]:
                continue
            metered = {k: v for k, v in plugs(dataset, number).items() if k in (appliances or APPLIANCES)}
            numbers = sum(metered.values(), MAINS[dataset])
            active_mains = dataset == "ukdale" and _file(folder, _ACTIVE_MAINS).exists()
            if active_mains:
                numbers += (_ACTIVE_MAINS,)
            files = tuple(_file(folder, channel) for channel in numbers)
            houses.append(House(dataset, str(number), files, partial(_read, metered), active_mains=active_mains))
    return houses


def read_channel(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """One file of `unix_seconds watts` lines, as milliseconds and watts."""
    most_cells = 4 if path.name == ACTIVE_MAINS_FILE else 2
    dialect = delimited.sniff(
        path,
        lambda cells: len(cells) >= 2 and not any(cells[most_cells:]) and delimited.is_number(cells[0]),
        "lines of Unix seconds and watts",
        header=False,
        separators=" \t;,",
    )
    time_ms, (watts,) = delimited.read_timed(dialect, 0, [1])
    return time_ms, watts


def assemble(
    house: House,
    mains_numbers: tuple[int, ...],
    metered: dict[str, tuple[int, ...]],
    readings: Callable[[int], tuple[np.ndarray, np.ndarray]],
    period_s: float | None,
) -> Recording:
    """A house from the `readings` of each channel's number."""
    period = period_s or PERIOD_S[house.dataset]

    def channel(number: int, mains: bool) -> Channel:
        time_ms, watts = readings(number)
        if not mains:
            watts = np.where(np.isfinite(watts) & (watts >= 0), watts, np.nan)
        return resample_as_published(time_ms, [watts], period, mains)[0]

    def total(numbers: tuple[int, ...], mains: bool = False) -> Channel:
        return reduce(operator.add, (channel(number, mains) for number in numbers))

    aggregate = total(mains_numbers, mains=True)
    # Each plug moves to the aggregate's bins at once, so that its own need not be kept.
    plugs = {name: Channel(aggregate.bins, total(numbers).at(aggregate.bins)) for name, numbers in metered.items()}
    return to_recording(house.name, period, aggregate, plugs)


def _read(metered: dict[str, tuple[int, ...]], house: House, period_s: float | None) -> Recording:
    folder = house.files[0].parent
    mains = (_ACTIVE_MAINS,) if house.active_mains else MAINS[house.dataset]
    needed = [_file(folder, number) for number in sum(metered.values(), mains)]
    if missing := [file for file in needed if not file.exists()]:
        raise InputError(
            f"The channel file {missing[0]} is missing. Restore it or, if it is an appliance's, "
            "name the other appliances with --appliances."
        )
    return assemble(house, mains, metered, lambda number: read_channel(_file(folder, number)), period_s)
