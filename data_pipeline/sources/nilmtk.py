"""Reads REFIT, UK-DALE and REDD from the HDF5 files that NILMTK's converters write.

NILMTK calls a house a building. It stores its metadata as pickles, which are never unpickled here.
"""

import pickletools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from data_pipeline.errors import InputError
from data_pipeline.recording import Recording
from data_pipeline.sources import channels, refit
from data_pipeline.sources.house import House, files_in
from data_pipeline.wiring import REFIT_PLUGS

_DATASET_NAMES = {"REFIT": "refit", "UK-DALE": "ukdale", "REDD": "redd"}
# This is the meter that holds UK-DALE's `mains.dat`, in each building that has one.
_ACTIVE_MAINS_METERS = {1: 54, 2: 20, 5: 26}
# REFIT has no house of this number, and NILMTK numbers its buildings without a hole.
_MISSING_REFIT_HOUSE = 14
# A meter's power is the first of these measurements that it has.
_MEASUREMENTS = (("power", "active"), ("power", "apparent"))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """Open an HDF5 file, and turn the errors of reading a damaged one into an InputError."""
    try:
        import h5py
        import hdf5plugin  # noqa: F401 (importing it teaches HDF5 to read blosc)
    except ImportError:
        raise InputError(f'Reading {path} needs h5py. Install it with: pip install "nilmjax[nilmtk]"') from None
    try:
        with h5py.File(path, "r") as file:
            yield file
    except InputError:
        raise
    except (OSError, KeyError, ValueError) as error:
        raise InputError(f"{path} is damaged, or was not written by NILMTK: {error}") from None


def _strings_in_pickle(pickled: Any) -> list[str]:
    """Return the strings in a pickle's bytes, in order. Its instructions are only listed, and never carried out."""
    strings = []
    # A pickle writes a repeated value once, stores it in its memo with PUT or MEMOIZE, and recalls it with GET.
    memo: dict[Any, Any] = {}
    value = None
    for instruction, argument, _ in pickletools.genops(bytes(pickled)):
        if instruction.name == "MEMOIZE":
            memo[len(memo)] = value
        elif instruction.name.endswith("PUT"):
            memo[argument] = value
        else:
            value = memo.get(argument) if instruction.name.endswith("GET") else argument
            if isinstance(value, str):
                strings.append(value)
    return strings


def _time_ms(index: np.ndarray, index_kind: bytes | str) -> Int[np.ndarray, "readings"]:
    """Convert a table's index to milliseconds. pandas 3 states its unit, as in `datetime64[us]`. Before, it was ns."""
    kind = index_kind.decode() if isinstance(index_kind, bytes) else index_kind
    match = re.fullmatch(r"datetime64(?:\[(s|ms|us|ns)\b.*\])?", kind)
    if not match:
        raise ValueError(f"a meter's index holds {kind[:40]!r}, and not times")
    unit = match[1] or "ns"
    return index.view(f"datetime64[{unit}]").astype("datetime64[ms]").view(np.int64)


def _meter(file: Any, building: int, number: int) -> tuple[Int[np.ndarray, "readings"], Float[np.ndarray, "readings"]]:
    """Return a meter's times, in milliseconds, and its active power or, failing that, its apparent power, in watts."""
    table = file[f"building{building}/elec/meter{number}/table"]
    # Each column is named by a pair of strings, such as ("power", "active").
    strings = _strings_in_pickle(table.attrs["values_block_0_kind"])
    columns = list(zip(strings[::2], strings[1::2], strict=False))
    for measurement in _MEASUREMENTS:
        if measurement in columns:
            rows = table[()]
            time_ms = _time_ms(rows["index"], table.attrs.get("index_kind", b"datetime64"))
            watts = rows["values_block_0"][:, columns.index(measurement)]
            return time_ms, watts.astype(np.float32)
    raise ValueError(f"meter {number} of building {building} holds no power")


def _read_refit(building: int, house: House, period_s: float | None) -> Recording:
    plug_w = {}
    with _opened(house.files[0]) as file:
        # The aggregate is meter 1, so plug N is meter N + 1.
        time_ms, aggregate_w = _meter(file, building, 1)
        for plug in refit.plug_numbers(house):
            plug_time_ms, plug_w[plug] = _meter(file, building, plug + 1)
            if not np.array_equal(plug_time_ms, time_ms):
                raise ValueError(f"the meters of building {building} were not read together, as REFIT's were")
    return refit.assemble(house, period_s, time_ms, aggregate_w, plug_w)


def _read_channels(building: int, house: House, period_s: float | None) -> Recording:
    dataset = channels.DATASETS[house.dataset]
    mains = [_ACTIVE_MAINS_METERS[building]] if house.active_mains else dataset.mains
    with _opened(house.files[0]) as file:
        return channels.assemble(house, mains, dataset.houses[building], partial(_meter, file, building), period_s)


def _dataset_name(path: Path, metadata: Sequence[str]) -> str:
    for string in metadata:
        if string in _DATASET_NAMES:
            return _DATASET_NAMES[string]
    raise InputError(f"{path} is not REFIT, UK-DALE or REDD by its own metadata. Export other data as tables.")


def _house(path: Path, file: Any, dataset: str, building: int) -> House | None:
    """Return the house that a building stands for, or None if the data set has no such house."""
    if dataset == "refit":
        number = building if building < _MISSING_REFIT_HOUSE else building + 1
        if number not in REFIT_PLUGS:
            return None
        return House(dataset, str(number), (path,), partial(_read_refit, building))

    if building not in channels.DATASETS[dataset].houses:
        return None
    active_mains = False
    if dataset == "ukdale" and building in _ACTIVE_MAINS_METERS:
        active_mains = f"building{building}/elec/meter{_ACTIVE_MAINS_METERS[building]}" in file
    return House(dataset, str(building), (path,), partial(_read_channels, building), active_mains=active_mains)


def _houses_in(path: Path) -> list[House]:
    houses = []
    with _opened(path) as file:
        dataset = _dataset_name(path, _strings_in_pickle(file.attrs["metadata"]))
        for group_name in file:
            match = re.fullmatch(r"building(\d{1,3})", group_name)
            if match:
                houses.append(_house(path, file, dataset, int(match[1])))
    return [house for house in houses if house]


def find(path: Path, appliances: Sequence[str]) -> list[House]:
    """List the houses in the HDF5 files at this path."""
    houses = []
    for file in files_in(path):
        if file.suffix.lower() in (".h5", ".hdf5"):
            houses += _houses_in(file)
    return houses
