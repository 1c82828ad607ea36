"""Finds and reads plug traces, which are recordings of single appliances with no aggregate beside them.

A folder may hold Tracebase or ECO as they are published, or a user's own tables as `KIND/FILE`.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from data_pipeline import cache
from data_pipeline.errors import InputError
from data_pipeline.hold import Channel
from data_pipeline.meters.cells import SUFFIXES
from data_pipeline.meters.options import Reading
from data_pipeline.recording import Recording
from data_pipeline.resample import to_recording
from data_pipeline.sources import eco, table, tracebase
from data_pipeline.sources.house import House
from data_pipeline.sources.kinds import kind_of
from data_pipeline.sources.plug_table import read_plug

DATASET = "traces"
PERIOD_S = 2.0

_EXPECTED = "Give the folder of Tracebase, of ECO, or of your own tables as KIND/FILE, such as kettle/kitchen.csv."


def _recording(plug: House, channel: Channel) -> Recording:
    """The recording has no appliance column yet, so that the cache holds the watts only once."""
    return to_recording(plug.name, PERIOD_S, channel, plugs={})


def _read_table(plug: House, _: float | None) -> Recording:
    channel, notes = read_plug(plug.files[0], plug.reading, PERIOD_S)
    return replace(_recording(plug, channel), notes=tuple(notes))


def _read_days(read_day: Callable[[Path, float], Channel], plug: House, _: float | None) -> Recording:
    """Join a plug's files in time order. Where two of them overlap, the later one counts."""
    days = [read_day(file, PERIOD_S) for file in reversed(plug.files)]
    bins, rows = np.unique(np.concatenate([day.bins for day in days]), return_index=True)
    watts = np.concatenate([day.watts for day in days])
    return _recording(plug, Channel(bins, watts[rows]))


def _table_files(folder: Path) -> Iterator[Path]:
    """Yield the tables at any depth in a folder, except hidden ones such as those of `.git` or of macOS."""
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            yield from _table_files(entry)
        elif entry.name.lower().endswith(SUFFIXES):
            yield entry


def _kind_of_folder(folder: Path) -> str:
    kind = kind_of(folder.name)
    if not kind:
        raise InputError(f"The folder {folder} names no appliance. Name it after its plugs' kind, such as kettle.")
    return kind


def _plugs_in(folder: Path, reading: Reading) -> list[House]:
    plugs = []
    day_files = defaultdict(list)
    for file in _table_files(folder):
        if eco.is_day_file(file):
            if kind_and_name := eco.plug_of(file):
                day_files["/".join(kind_and_name), eco.read_day].append(file)
        elif name := tracebase.plug_name(file):
            day_files[f"{_kind_of_folder(file.parent)}/{name}", tracebase.read_day].append(file)
        elif file.parent.parent == folder:
            plug_id = f"{_kind_of_folder(file.parent)}/{table.house_id(file)}"
            plugs.append(House(DATASET, plug_id, (file,), _read_table, reading=reading))
        else:
            raise InputError(f"The table {file} does not lie directly in a kind's folder under --traces. {_EXPECTED}")
    for (plug_id, read_day), files in day_files.items():
        plugs.append(House(DATASET, plug_id, tuple(files), partial(_read_days, read_day)))
    return plugs


def find_traces(paths: Sequence[Path | str], reading: Reading = Reading()) -> list[House]:
    """List the plugs in these folders by their names, `traces/KIND/NAME`, without reading their samples.

    Of `reading`, only what says how times and numbers are written applies. The rest is about a home's meter.
    """
    reading = Reading(timezone=reading.timezone, dates=reading.dates, decimal=reading.decimal)
    plugs: dict[str, House] = {}
    for path in map(Path, paths):
        if not path.is_dir():
            raise InputError(f"--traces {path} is not a folder. {_EXPECTED}")
        found = _plugs_in(path.resolve(), reading)
        if not found:
            raise InputError(f"--traces {path} holds no known plug's readings. {_EXPECTED}")
        for plug in found:
            if plug.name in plugs:
                raise InputError(
                    f"{plugs[plug.name].files[0]} and {plug.files[0]} are both the plug {plug.id}. "
                    "Give one copy of it, or rename one."
                )
            plugs[plug.name] = plug
    return [plugs[name] for name in sorted(plugs)]


def kind(plug: House) -> str:
    """Return the kind of appliance that a plug measures."""
    return plug.id.partition("/")[0]


def load_trace(plug: House) -> Recording:
    """Return a plug's recording. Its aggregate and its one appliance column are the same array of watts."""
    recording = cache.load(plug, PERIOD_S)
    return replace(recording, appliances=(kind(plug),), appliance_w=recording.aggregate_w[:, None])


def read_traces(paths: Sequence[Path | str], reading: Reading = Reading()) -> list[Recording]:
    """Return a recording at `PERIOD_S` for each plug in these folders. A plug with no valid reading is left out."""
    recordings = map(load_trace, find_traces(paths, reading))
    return [recording for recording in recordings if len(recording)]


def credits_of(plugs: Sequence[House]) -> list[str]:
    """Return the sentences that the licences of these plugs' data sets ask for. A plug's name shows its origin."""
    names = [plug.id.partition("/")[2].lower() for plug in plugs]
    credits = []
    for dataset in (tracebase, eco):
        if any(re.fullmatch(dataset.NAME_PATTERN, name) for name in names):
            credits.append(dataset.CREDIT)
    return credits
