"""One module per layout on disk. Each has `find(path, appliances)`, which lists its houses there."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from data_pipeline.choices import UkdaleMains
from data_pipeline.errors import InputError
from data_pipeline.meters.options import Reading
from data_pipeline.recording import Recording
from data_pipeline.sources import channels, nilmtk, redd, refit, table
from data_pipeline.sources.house import House

LAYOUTS = (refit, channels, redd, nilmtk, table)
SIMULATED = "Simulated data: these numbers say nothing about real homes."


def find_houses(
    paths: Sequence[Path],
    appliances: Sequence[str] = (),
    reading: Reading = Reading(),
    ukdale_mains: UkdaleMains = "active",
) -> list[House]:
    """The houses under `paths`. Naming the appliances spares the channel files of the others."""
    houses: dict[str, House] = {}
    for path in map(Path, paths):
        if not path.exists():
            raise InputError(f"There is no file or folder {path}. Check the path to the data.")
        found = next(filter(None, (layout.find(path, appliances) for layout in LAYOUTS)), None)
        if not found:
            raise InputError(
                f"{path} holds no known data. Expected REFIT's House_N.csv files, UK-DALE's or REDD's house_N "
                "folders, REDD's redd_houseN_M.csv files, NILMTK's .h5 files, or tables of times and power "
                "in .csv, .jsonl or .parquet files."
            )
        for house in found:
            if houses.setdefault(house.name, house) is not house:
                raise InputError(f"House {house.name} is in the data twice. Give one copy of it.")
    listed = [replace(house, reading=reading) if house.dataset == "table" else house for house in houses.values()]
    if ukdale_mains == "channel-1":
        listed = [replace(house, active_mains=False) for house in listed]
    return sorted(listed, key=lambda house: (house.dataset, len(house.id), house.id))


def _mains_notes(houses: Sequence[House]) -> list[str]:
    meters = {True: "the active power of mains.dat", False: "channel 1, which the data set publishes as apparent power"}
    notes = []
    for active, meter in meters.items():
        numbers = [house.id for house in houses if house.dataset == "ukdale" and house.active_mains == active]
        if numbers:
            noun = "house" if len(numbers) == 1 else "houses"
            notes.append(f"The aggregate of UK-DALE {noun} {', '.join(numbers)} is {meter}.")
    return notes


def data_notes(houses: Sequence[House], parts: Sequence[Recording]) -> list[str]:
    """What a reader of any result from these parts must be told."""
    used = [house for house in houses if house.name in {part.house for part in parts}]
    notes = []
    if any(house.simulated for house in used):
        notes.append(SIMULATED)
    if not all(house.dated for house in used):
        notes.append("REDD's segment files have no times, so timestamps are nominal.")
    notes += _mains_notes([house for house in used if not house.simulated])
    for part in parts:
        notes += [f"{part.house}: {note}" if len(houses) > 1 else note for note in part.notes]
    return list(dict.fromkeys(notes))
