"""Finds the houses under a path, whichever data set they belong to.

Each module in `LAYOUTS` reads one way of laying data out on disk. Its `find(path, appliances)` lists the `House`s that
it recognises there, and each house's `read` returns a `Recording`.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from data_pipeline.choices import Fridges, UkdaleMains
from data_pipeline.errors import InputError
from data_pipeline.meters.options import Reading
from data_pipeline.notes import Note, NoteKind, without_repeats
from data_pipeline.recording import Recording
from data_pipeline.sources import channels, nilmtk, redd, refit, table
from data_pipeline.sources.house import House
from data_pipeline.wiring import refit_rewiring

# These are tried in order. `table` accepts any file, so it comes last.
LAYOUTS = (refit, channels, redd, nilmtk, table)
SIMULATED = Note("Simulated data: these numbers say nothing about real homes.", NoteKind.SIMULATED)


def _houses_at(path: Path, appliances: Sequence[str]) -> list[House]:
    """Return the houses of the first layout that finds any at this path."""
    if not path.exists():
        raise InputError(f"There is no file or folder {path}. Check the path to the data.")
    for layout in LAYOUTS:
        houses = layout.find(path, appliances)
        if houses:
            return houses
    raise InputError(
        f"{path} holds no known data. Expected REFIT's House_N.csv files, UK-DALE's or REDD's house_N "
        "folders, REDD's redd_houseN_M.csv files, NILMTK's .h5 files, or tables of times and power "
        "in .csv, .jsonl or .parquet files."
    )


def find_houses(
    paths: Sequence[Path | str],
    appliances: Sequence[str] = (),
    reading: Reading = Reading(),
    ukdale_mains: UkdaleMains = "active",
    fridges: Fridges = "one",
) -> list[House]:
    """List the houses under these files and folders, without reading their samples.

    Args:
        paths: The files and folders to look in.
        appliances: The appliances that are needed. The channel files of the others are not read, and may be missing.
            REFIT's tumble dryers are read only if they are named here.
        reading: How to read users' own tables.
        ukdale_mains: Which meter is UK-DALE's aggregate.
        fridges: Whether REFIT's `fridge` is one plug, or the sum of a house's fridges and freezers.
    """
    houses: dict[str, House] = {}
    for path in paths:
        for house in _houses_at(Path(path), appliances):
            if house.name in houses:
                raise InputError(f"House {house.name} is in the data twice. Give one copy of it.")
            if house.dataset == "table":
                house = replace(house, reading=reading)
            if house.dataset == "refit":
                house = replace(house, rewiring=refit_rewiring(int(house.id), appliances, fridges))
            if ukdale_mains == "channel-1":
                house = replace(house, active_mains=False)
            houses[house.name] = house
    # Shorter names come first, so that house 2 comes before house 10.
    return sorted(houses.values(), key=lambda house: (house.dataset, len(house.id), house.id))


def _ukdale_mains_notes(houses: Sequence[House]) -> list[str]:
    """Say which meter is the aggregate of each UK-DALE house."""
    ukdale = [house for house in houses if house.dataset == "ukdale"]
    ids_by_meter = {
        "the active power of mains.dat": [house.id for house in ukdale if house.active_mains],
        "channel 1, which the data set publishes as apparent power": [
            house.id for house in ukdale if not house.active_mains
        ],
    }
    notes = []
    for meter, ids in ids_by_meter.items():
        if ids:
            noun = "house" if len(ids) == 1 else "houses"
            notes.append(f"The aggregate of UK-DALE {noun} {', '.join(ids)} is {meter}.")
    return notes


def data_notes(houses: Sequence[House], parts: Sequence[Recording]) -> list[str]:
    """Return the sentences that must accompany any result from these parts of the houses, each one once."""
    used_names = {part.house for part in parts}
    used = [house for house in houses if house.name in used_names]
    notes: list[str] = []
    if any(house.simulated for house in used):
        notes.append(SIMULATED)
    if not all(house.dated for house in used):
        notes.append("REDD's segment files have no times, so timestamps are nominal.")
    if any("fridge" in house.rewiring for house in used):
        notes.append("In REFIT, fridge is the sum of all of a house's metered fridges and freezers.")
    notes += _ukdale_mains_notes([house for house in used if not house.simulated])
    for part in parts:
        prefix = f"{part.house}: " if len(houses) > 1 else ""
        notes += [prefix + note for note in part.notes]
    return without_repeats(notes)
