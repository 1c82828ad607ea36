"""REFIT (Murray, Stankovic and Stankovic, Scientific Data 4:160122), in its three releases."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from data_pipeline.appliances import APPLIANCES, canonical
from data_pipeline.errors import InputError
from data_pipeline.recording import Recording
from data_pipeline.resample import resample_rows
from data_pipeline.sources import delimited
from data_pipeline.sources.house import House, files_in

PERIOD_S = 8.0
MAX_PLUG_W = 4000
COLUMNS = ("Unix", "Aggregate", *(f"Appliance{plug}" for plug in range(1, 10)))

# The plug of each of APPLIANCES, 0 where the house has none. It is the same in every release: the cleaned one's
# README gives other plugs for houses 12 and 15, but its readings do not bear that out.
_PLUGS: dict[int, tuple[int | tuple[int, ...], ...]] = {
    1: (1, 5, 6, 0, 0),
    2: (1, 2, 3, 5, 8),
    3: (2, 6, 5, 8, 9),
    4: (3, (4, 5), 0, 8, 9),  # Two washing machines
    5: (1, 3, 4, 7, 8),
    6: (0, 2, 3, 6, 7),
    7: (1, 5, 6, 0, 9),
    8: (1, 4, 0, 8, 9),
    9: (1, 3, 4, 6, 7),
    10: (4, 5, 6, 8, 0),
    11: (2, 3, 4, 6, 7),
    12: (1, 0, 0, 3, 4),
    13: (0, 3, 4, 8, 9),
    15: (1, 3, 4, 7, 8),
    16: (1, 5, 6, 0, 0),
    17: (2, 4, 0, 7, 8),
    18: (3, 5, 6, 9, 0),
    19: (1, 2, 0, 4, 5),
    20: (1, 4, 5, 8, 9),
    21: (1, 3, 4, 0, 7),
}
HOUSES = tuple(_PLUGS)

# Oldest first, so that the newest release of a house wins.
_RELEASES = (r"house(\d+)\.csv", r"house_(\d+)\.csv", r"clean_house(\d+)\.csv")


def plugs(number: int) -> dict[str, tuple[int, ...]]:
    """The plugs that add up to each appliance that the house meters."""
    entries = zip(APPLIANCES, _PLUGS[number], strict=True)
    return {name: entry if isinstance(entry, tuple) else (entry,) for name, entry in entries if entry}


def plug_numbers(number: int) -> list[int]:
    return [plug for numbers in plugs(number).values() for plug in numbers]


def assemble(
    house: House, period_s: float | None, time_ms: np.ndarray, aggregate_w: np.ndarray, plug_w: Mapping[int, np.ndarray]
) -> Recording:
    """A house from its rows. `plug_w` has the readings of each of its `plug_numbers`."""
    # One logger wrote the whole row, so a blank plug is a missing reading and ends the segment.
    aggregate_w = np.where(np.isnan(sum(plug_w.values())), np.nan, aggregate_w)
    plugs_w = {}
    for name, numbers in plugs(int(house.id)).items():
        plugs_w[name] = plug_w[numbers[0]] if len(numbers) == 1 else np.stack([plug_w[plug] for plug in numbers])
    return resample_rows(house.name, period_s or PERIOD_S, time_ms, aggregate_w, plugs_w, MAX_PLUG_W)


def find(path: Path, appliances: Sequence[str]) -> list[House]:
    newest = {
        int(match[1]): file
        for release in _RELEASES
        for file in files_in(path)
        if (match := re.fullmatch(release, file.name.lower())) and int(match[1]) in _PLUGS
    }
    return [House("refit", str(number), (file,), read) for number, file in newest.items()]


def _key(name: str) -> str:
    return canonical(name).replace("_", "")


def _is_header(cells: list[str]) -> bool:
    return {"unix", "aggregate"} <= set(map(_key, cells))


def _is_bare_row(cells: list[str]) -> bool:
    return len(cells) == len(COLUMNS) and all(map(delimited.is_number, cells))


def read(house: House, period_s: float | None) -> Recording:
    """Rows that the cleaned release marks under `Issues` are kept: most fall while an appliance runs."""
    (path,) = house.files
    expected = f"REFIT's columns {', '.join(COLUMNS[:3])} ... {COLUMNS[-1]}"
    dialect = delimited.sniff(path, lambda cells: _is_header(cells) or _is_bare_row(cells), expected, False)
    names = [_key(name) for name in COLUMNS]
    if _is_header(list(dialect.columns)):
        dialect = delimited.sniff(path, _is_header, expected)
        names = [_key(name) for name in dialect.columns]
    numbers = plug_numbers(int(house.id))
    wanted = ["unix", "aggregate", *(f"appliance{plug}" for plug in numbers)]
    if unclear := [name for name in wanted if names.count(name) != 1]:
        raise InputError(f"{path}: expected {expected}, but {unclear[0]} is missing or repeated.")
    time, *values = map(names.index, wanted)
    time_ms, (aggregate_w, *plug_w) = delimited.read_timed(dialect, time, values)
    return assemble(house, period_s, time_ms, aggregate_w, dict(zip(numbers, plug_w, strict=True)))
