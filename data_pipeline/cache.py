"""Keeps each house's recording on disk, so that its files are parsed only once."""

import hashlib
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from data_pipeline.files import atomic, cache_folder
from data_pipeline.recording import Recording
from data_pipeline.sources.house import House

# Raise this whenever a reader or the resampling gives other arrays for the same file.
VERSION = 5
_NAME_LENGTH = 32
_MISSING_OR_DAMAGED = (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile)


def _entry_path(house: House, period_s: float | None) -> Path:
    """Return the cache's file for a house. Its name depends on the house's paths and on how they are read."""
    paths = [str(path.resolve()) for path in house.files]
    key = repr((house.name, paths, period_s, house.reading, house.active_mains, *house.rewiring.items()))
    name = hashlib.sha256(key.encode()).hexdigest()[:_NAME_LENGTH]
    return cache_folder() / "arrays" / f"{name}.npz"


def _stamp(house: House) -> str:
    """Return a text that changes whenever one of the house's files does."""
    stats = [path.stat() for path in house.files if path.exists()]
    file_stamps = [(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino) for stat in stats]
    return repr((VERSION, file_stamps))


def _read_entry(path: Path, house: House, stamp: str) -> Recording | None:
    """Return the stored recording, or None if it is missing, damaged or out of date."""
    with suppress(*_MISSING_OR_DAMAGED), np.load(path) as stored:
        if stored["stamp"] == stamp:
            return Recording(
                house=house.name,
                period_s=float(stored["period_s"]),
                time_ms=stored["time_ms"],
                aggregate_w=stored["aggregate_w"],
                appliances=tuple(stored["appliances"].tolist()),
                appliance_w=stored["appliance_w"],
                notes=tuple(stored["notes"].tolist()),
                understood=tuple(tuple(pair) for pair in stored["understood"].tolist()),
            )
    return None


def _write_entry(path: Path, recording: Recording, stamp: str) -> None:
    # A cache that cannot be written only costs time, so that is not an error.
    with suppress(OSError), atomic(path) as temporary:
        np.savez(
            temporary,
            stamp=stamp,
            period_s=recording.period_s,
            time_ms=recording.time_ms,
            aggregate_w=recording.aggregate_w,
            appliances=recording.appliances,
            appliance_w=recording.appliance_w,
            notes=recording.notes,
            understood=recording.understood,
        )


def load(house: House, period_s: float | None = None) -> Recording:
    """Return a house's recording at `period_s`, or at its own period, from the cache if it is there."""
    path = _entry_path(house, period_s)
    stamp = _stamp(house)
    recording = _read_entry(path, house, stamp)
    if recording is None:
        recording = house.read(house, period_s)
        _write_entry(path, recording, stamp)
    return recording
