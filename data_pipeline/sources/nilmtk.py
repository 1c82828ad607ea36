"""REFIT, UK-DALE and REDD in the HDF5 files that NILMTK's converters write."""

import pickletools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.recording import Recording
from data_pipeline.sources import channels, refit
from data_pipeline.sources.house import House, files_in

_DATASETS = {"REFIT": "refit", "UK-DALE": "ukdale", "REDD": "redd"}
# The meter that holds UK-DALE's `mains.dat`, in the buildings that have one.
_ACTIVE_MAINS = {1: 54, 2: 20, 5: 26}


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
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


def _words(pickled: bytes) -> list[str]:
    """The strings in a pickle, in order. Its instructions are listed and never carried out."""
    words: list[str] = []
    memo: dict[Any, Any] = {}
    last = None
    for instruction, argument, _ in pickletools.genops(bytes(pickled)):
        if instruction.name.endswith("PUT") or instruction.name == "MEMOIZE":
            memo[len(memo) if argument is None else argument] = last
            continue
        last = memo.get(argument) if instruction.name.endswith("GET") else argument
        words += [last] if isinstance(last, str) else []
    return words


def _time_ms(index: np.ndarray, index_kind: bytes | str) -> np.ndarray:
    """pandas 3 states the index's unit, as in `datetime64[us]`. Without one, it is nanoseconds."""
    kind = index_kind.decode() if isinstance(index_kind, bytes) else index_kind
    if not (match := re.fullmatch(r"datetime64(?:\[(s|ms|us|ns)\b.*\])?", kind)):
        raise ValueError(f"a meter's index holds {kind[:40]!r}, and not times")
    return index.view(f"datetime64[{match[1] or 'ns'}]").astype("datetime64[ms]").view(np.int64)


def _meter(file: Any, building: int, number: int) -> tuple[np.ndarray, np.ndarray]:
    """Times in milliseconds, and active power or, failing that, apparent."""
    table = file[f"building{building}/elec/meter{number}/table"]
    words = _words(table.attrs["values_block_0_kind"])
    measured = list(zip(words[::2], words[1::2], strict=False))
    kinds = [kind for kind in [("power", "active"), ("power", "apparent")] if kind in measured]
    if not kinds:
        raise ValueError(f"meter {number} of building {building} holds no power")
    rows = table[()]
    return _time_ms(rows["index"], table.attrs.get("index_kind", b"datetime64")), rows["values_block_0"][
        :, measured.index(kinds[0])
    ].astype(np.float32)


def _read_refit(building: int, house: House, period_s: float | None) -> Recording:
    with _opened(house.files[0]) as file:
        time_ms, aggregate_w = _meter(file, building, 1)
        # The aggregate is meter 1, so plug N is meter N + 1.
        plugs = {plug: _meter(file, building, plug + 1) for plug in refit.plug_numbers(int(house.id))}
        if not all(np.array_equal(plug_ms, time_ms) for plug_ms, _ in plugs.values()):
            raise ValueError(f"the meters of building {building} were not read together, as REFIT's were")
    return refit.assemble(house, period_s, time_ms, aggregate_w, {plug: watts for plug, (_, watts) in plugs.items()})


def _read_channels(building: int, house: House, period_s: float | None) -> Recording:
    mains = (_ACTIVE_MAINS[building],) if house.active_mains else channels.MAINS[house.dataset]
    metered = channels.plugs(house.dataset, building)
    with _opened(house.files[0]) as file:
        return channels.assemble(house, mains, metered, partial(_meter, file, building), period_s)


def _houses(path: Path) -> Iterator[House]:
    with _opened(path) as file:
        words = _words(file.attrs["metadata"])
        buildings = [int(match[1]) for name in file if (match := re.fullmatch(r"building(\d{1,3})", name))]
        with_mains = [
            number for number, meter in _ACTIVE_MAINS.items() if f"building{number}/elec/meter{meter}" in file
        ]
    dataset = next((_DATASETS[word] for word in words if word in _DATASETS), None)
    if dataset is None:
        raise InputError(f"{path} is not REFIT, UK-DALE or REDD by its own metadata. Export other data as tables.")
    for building in buildings:
        # REFIT has no house 14, and NILMTK closes the hole.
        number = building + (dataset == "refit" and building >= 14)
        if number in (refit.HOUSES if dataset == "refit" else channels.HOUSES[dataset]):
            read = _read_refit if dataset == "refit" else _read_channels
            active_mains = dataset == "ukdale" and building in with_mains
            yield House(dataset, str(number), (path,), partial(read, building), active_mains=active_mains)


def find(path: Path, appliances: Sequence[str]) -> list[House]:
    return [house for file in files_in(path) if file.suffix.lower() in (".h5", ".hdf5") for house in _houses(file)]
