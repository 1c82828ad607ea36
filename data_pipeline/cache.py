"""Prepared arrays kept on disk, keyed by their source files and settings."""

import hashlib
import zipfile
from contextlib import suppress

import numpy as np

from data_pipeline.files import atomic, cache_folder
from data_pipeline.recording import Recording
from data_pipeline.sources.house import House

# Raise this whenever a reader or the resampling gives other arrays for the same file.
VERSION = 5
_ARRAYS = ("time_ms", "aggregate_w", "appliance_w")


def load(house: House, period_s: float | None = None) -> Recording:
    """The house at `period_s`, or at its own period. A stale or damaged entry is rebuilt."""
    key = repr((house.name, [str(path.resolve()) for path in house.files], period_s, house.reading, house.active_mains))
    entry = cache_folder() / "arrays" / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.npz"
    stats = [path.stat() for path in house.files if path.exists()]
    stamp = repr((VERSION, [(s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for s in stats]))
    with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile), np.load(entry) as stored:
        if stored["stamp"] == stamp:
            return Recording(
                house=house.name,
                period_s=float(stored["period_s"]),
                appliances=tuple(stored["appliances"].tolist()),
                notes=tuple(stored["notes"].tolist()),
                understood=tuple(map(tuple, stored["understood"].tolist())),
                **{name: stored[name] for name in _ARRAYS},
            )
    recording = house.read(house, period_s)
    fields = {name: getattr(recording, name) for name in (*_ARRAYS, "period_s", "appliances", "notes", "understood")}
    # A cache that cannot be written costs time, and nothing else.
    with suppress(OSError), atomic(entry) as temporary:
        np.savez(temporary, stamp=stamp, **fields)
    return recording
