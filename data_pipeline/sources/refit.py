"""Reads REFIT (Murray, Stankovic and Stankovic, Scientific Data 4:160122) in any of its three releases."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int

from data_pipeline.appliances import canonical
from data_pipeline.errors import InputError
from data_pipeline.meters.numbers import is_number
from data_pipeline.recording import Recording
from data_pipeline.resample import resample_rows
from data_pipeline.sources import delimited
from data_pipeline.sources.house import House, files_in
from data_pipeline.wiring import REFIT_PLUGS, Wiring

PERIOD_S = 8.0
# A plug that reads more than this is faulty.
MAX_PLUG_W = 4000
PLUGS = range(1, 10)
COLUMNS = ("Unix", "Aggregate", *(f"Appliance{plug}" for plug in PLUGS))

# These match the file names of each release, in lower case. The oldest comes first, so that the newest replaces it.
_RELEASES = (r"house(\d+)\.csv", r"house_(\d+)\.csv", r"clean_house(\d+)\.csv")
_EXPECTED = f"REFIT's columns {', '.join(COLUMNS[:3])} ... {COLUMNS[-1]}"


def _wiring(house: House) -> Wiring:
    return REFIT_PLUGS[int(house.id)] | house.rewiring


def plug_numbers(house: House) -> list[int]:
    """Return the numbers of all the plugs that measure a target appliance in a house."""
    numbers = []
    for appliance_plugs in _wiring(house).values():
        numbers += appliance_plugs
    return numbers


def assemble(
    house: House,
    period_s: float | None,
    time_ms: Int[np.ndarray, "rows"],
    aggregate_w: Float[np.ndarray, "rows"],
    plug_w: Mapping[int, Float[np.ndarray, "rows"]],
) -> Recording:
    """Make a house's recording from its rows. `plug_w` holds the watts of each of its `plug_numbers`."""
    # One logger wrote the whole row, so a blank plug means that the reading is missing, and it makes a gap.
    aggregate_w = np.where(np.isnan(sum(plug_w.values())), np.nan, aggregate_w)
    appliances_w = {}
    for name, plugs in _wiring(house).items():
        if len(plugs) == 1:
            appliances_w[name] = plug_w[plugs[0]]
        else:
            appliances_w[name] = np.stack([plug_w[plug] for plug in plugs])
    return resample_rows(house.name, period_s or PERIOD_S, time_ms, aggregate_w, appliances_w, MAX_PLUG_W)


def find(path: Path, appliances: Sequence[str]) -> list[House]:
    """List the REFIT houses at this path, each in the newest release that is there."""
    newest_files = {}
    for release in _RELEASES:
        for file in files_in(path):
            match = re.fullmatch(release, file.name.lower())
            if match and int(match[1]) in REFIT_PLUGS:
                newest_files[int(match[1])] = file
    return [House("refit", str(number), (file,), read) for number, file in newest_files.items()]


def _plain_names(headings: Sequence[str]) -> list[str]:
    """Return the headings in lower case and without separators, so that `Appliance 1` is `appliance1`."""
    return [canonical(heading).replace("_", "") for heading in headings]


def _is_header(cells: Sequence[str]) -> bool:
    names = _plain_names(cells)
    return "unix" in names and "aggregate" in names


def _is_header_or_row(cells: Sequence[str]) -> bool:
    is_row = len(cells) == len(COLUMNS) and all(is_number(cell) for cell in cells)
    return is_row or _is_header(cells)


def read(house: House, period_s: float | None) -> Recording:
    """Read a house's file.

    Rows that the cleaned release marks under `Issues` are kept, because most of them fall while an appliance runs.
    """
    (path,) = house.files
    # The files of the first release have no header.
    dialect = delimited.sniff(path, _is_header_or_row, _EXPECTED, header=False)
    names = _plain_names(COLUMNS)
    if _is_header(dialect.columns):
        dialect = delimited.sniff(path, _is_header, _EXPECTED)
        names = _plain_names(dialect.columns)

    def position(name: str) -> int:
        if names.count(name) != 1:
            raise InputError(f"{path}: expected {_EXPECTED}, but {name} is missing or repeated.")
        return names.index(name)

    plugs = plug_numbers(house)
    time_position = position("unix")
    power_positions = [position("aggregate")] + [position(f"appliance{plug}") for plug in plugs]
    time_ms, (aggregate_w, *plugs_w) = delimited.read_timed(dialect, time_position, power_positions)
    return assemble(house, period_s, time_ms, aggregate_w, dict(zip(plugs, plugs_w, strict=True)))
