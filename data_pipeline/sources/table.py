"""Users' own sub-metered tables, one house a file: times, the whole home's power and each appliance's."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from data_pipeline.appliances import canonical
from data_pipeline.errors import InputError
from data_pipeline.meters import columns, power, readings
from data_pipeline.meters.cells import SUFFIXES, open_cells
from data_pipeline.meters.columns import AGGREGATES, Series
from data_pipeline.meters.options import Reading
from data_pipeline.reading_filter import ReadingFilter
from data_pipeline.recording import Recording
from data_pipeline.resample import MAX_SILENCE_S, resample, to_recording
from data_pipeline.sources.house import House, files_in

MAX_PLUG_W = 25_000
# These name other things in a run's files, or are bookkeeping.
_NOT_APPLIANCES = re.compile(r"|index|unnamed_\d+|issues|residual|house|seed|model|meter|mean|all|.*_(true|on)")


def find(path: Path, appliances: Sequence[str]) -> list[House]:
    files = [file for file in files_in(path) if file == path or file.name.lower().endswith(SUFFIXES)]
    stems = [Path(re.sub(r"(?i)\.(gz|bz2|xz|zip)$", "", file.name)).stem for file in files]
    return [House("table", stem.replace(":", "_"), (file,), read) for stem, file in zip(stems, files, strict=True)]


def _appliance(heading: str) -> str:
    """An entity such as `sensor.fridge_power` is the fridge."""
    entity = re.fullmatch(r"sensor\.(\w+?)(_power)?", heading)
    return canonical(entity[1]) if entity else columns.plain_name(heading)


def _wanted(names: Sequence[str], options: Reading) -> list[int]:
    """The home's columns, and then the appliances'."""
    plain = [_appliance(name) for name in names]
    home = columns.mains(names, options) if options.column else [at for at, n in enumerate(plain) if n in AGGREGATES]
    if not home or (len(home) > 1 and not options.column):
        raise InputError(
            f"{'more than one column' if home else 'no column'} is named aggregate or mains, of "
            f"{columns.listed(names)}. Name the whole home's with --column."
        )
    plugs = [at for at, name in enumerate(plain) if at not in home and not _NOT_APPLIANCES.fullmatch(name)]
    if repeated := [plain[at] for at in plugs if [plain[other] for other in plugs].count(plain[at]) > 1]:
        raise InputError(f"more than one column stands for {repeated[0]}. Rename or remove one.")
    return home + plugs


def _plug_unit(plug: Series, home_unit: str, options: Reading) -> str:
    if not (plug.unit or options.unit or home_unit == "W" or (plug.values > MAX_PLUG_W / 1000).any()):
        raise InputError(
            f"the home's column is in {home_unit}, and {plug.name!r} could be in W or in kW. "
            "End its heading with (W) or (kW), or give --unit."
        )
    return plug.unit or options.unit or "W"


def _in_watts(series: Series, unit: str) -> Series:
    if unit.endswith("h"):
        raise InputError(f"the column {series.name} holds energy. Give mean power in W or kW, or remove it.")
    return replace(series, values=series.values.astype(np.float32) * np.float32(1000 if unit == "kW" else 1))


def _possible(plug: Series) -> Series:
    return replace(plug, values=np.where((plug.values >= 0) & (plug.values <= MAX_PLUG_W), plug.values, np.nan))


def _read(house: House, period_s: float | None) -> Recording:
    cells, notes = open_cells(house.files[0]), []  # type: ignore[var-annotated]
    logger, options = readings.with_logger(cells, house.reading)
    found, zoned = columns.read_series(cells, logger, options, lambda names: _wanted(names, options))
    wide, homes = all(series.time_ms is found[0].time_ms for series in found), len(set(options.column)) or 1
    if not zoned:
        zone = power.zone_of(cells.headings[columns.time_columns(cells, logger, options)[0]], options)
        found = [power.in_utc(series, zone, notes) for series in found]
    units = power.unit_of(found[:homes], options, notes)
    units += [_plug_unit(plug, units[0], options) for plug in found[homes:]]
    found = [_in_watts(power.in_order(series, notes), unit) for series, unit in zip(found, units, strict=True)]
    home = power.added(found[:homes], [1] * homes, options.hold_s or MAX_SILENCE_S)
    plugs = {_appliance(series.name): series for series in found[homes:]}
    distinct = power.once_each(home, notes)
    own_period_s = float(max(round(np.median(power.steps_s(distinct.time_ms))), 1))
    readings.check_period(own_period_s, MAX_SILENCE_S)
    period_s = period_s or own_period_s
    aggregate_w = ReadingFilter()(distinct.time_ms, distinct.values)
    plugs = {name: power.once_each(_possible(plug), notes) for name, plug in plugs.items()}
    if wide and not options.hold_s:
        columns_w = [aggregate_w, *(plug.values for plug in plugs.values())]
        aggregate, *channels = resample(distinct.time_ms, columns_w, period_s)
    else:
        (aggregate,) = resample(distinct.time_ms, [aggregate_w], period_s, options.hold_s)
        # A plug that writes on change is silent for as long as its appliance is off.
        plug_hold_s = options.hold_s and 7 * readings.MAX_HOLD_S
        channels = []
        for plug in plugs.values():
            end_ms = max(home.time_ms[-1], plug.time_ms[-1]) + round(period_s * 1000)
            channels += resample(np.r_[plug.time_ms, end_ms], [np.r_[plug.values, np.nan]], period_s, plug_hold_s)
    return to_recording(house.name, period_s, aggregate, dict(zip(plugs, channels, strict=True)))


def read(house: House, period_s: float | None) -> Recording:
    """A blank appliance cell is unknown. A blank aggregate is a gap."""
    with readings.naming(house.files[0]):
        return _read(house, period_s)
