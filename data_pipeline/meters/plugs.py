"""Names the appliances in a table, and converts their columns, which are here called plugs, to watts."""

import re
from dataclasses import replace

import numpy as np

from data_pipeline.appliances import canonical
from data_pipeline.errors import InputError
from data_pipeline.meters import power, words
from data_pipeline.meters.headings import UNSTATED, Column
from data_pipeline.meters.notes import PLACEHOLDER, counted, quoted
from data_pipeline.meters.options import Reading
from data_pipeline.meters.scanner import Scanner
from data_pipeline.meters.series import Series
from data_pipeline.meters.timeline import Timing
from data_pipeline.meters.units import ENERGY, WATT, Unit

MAX_PLUG_W = 25_000
# A clamp that measures nothing reads a little under 0 W.
MIN_PLUG_W = -25
_MAX_PLUG_KW = MAX_PLUG_W // 1000

# These names stand for other things in a run's files and in the estimates.
_TAKEN_NAMES = re.compile(r"timestamp|aggregate|residual|house|seed|model|meter|mean|all|.*_(true|on)")
_SWITCH_HEADING = re.compile(r"(?i)[\W_](on|state|switch)$")
# Readings could be kW unless, as kW, more than the first share would be too negative, or the second share of those
# that run would exceed the home's power by this factor.
_MAX_TOO_NEGATIVE_SHARE = 0.01
_MAX_ABOVE_HOME_SHARE = 0.2
_HOME_POWER_MARGIN = 1.2
# A column that never falls is a count if its first readings have more than this many distinct values.
_MIN_COUNT_LEVELS = 100
_COUNT_SAMPLE_READINGS = 10_000
# Steps of energy must allow this period, or the table's own if that is longer.
_MAX_FINEST_S = 60


class _NotAnAppliance(Exception):
    """Raised for a column that cannot serve as an appliance's power. The message completes "it holds ..."."""


def _is_filler(word: str) -> bool:
    return words.is_any((words.FILLERS, words.POWER), word)


def _appliance_name(column: Column, is_path: bool) -> str:
    """Return the appliance's name in snake case.

    With `is_path`, the heading is an entity, a topic or a JSON path, so `sensor.fridge_power`, `home/fridge/power`
    and `power.fridge` are all `fridge`.
    """
    name = canonical(column.title)
    if is_path:
        name_words = name.split("_")
        is_topic = "/" in column.title
        while len(name_words) > 1 and (_is_filler(name_words[0]) or (is_topic and name_words[0] == "home")):
            name_words.pop(0)
        while len(name_words) > 1 and _is_filler(name_words[-1]):
            name_words.pop()
        name = canonical("_".join(name_words))
    if not name:
        return "plug"
    if _TAKEN_NAMES.fullmatch(name):
        return f"{name}_plug"
    return name


def _could_be_kilowatts(plug: Series, home: Series) -> bool:
    """Return whether a plug's readings are small, and would also make sense beside the home's power if they were kW."""
    running = np.flatnonzero(plug.values > 0)
    if len(running) == 0 or np.nanmax(plug.values) > _MAX_PLUG_KW:
        return False
    if_kilowatts_w = 1000 * plug.values
    if (if_kilowatts_w < MIN_PLUG_W).mean() > _MAX_TOO_NEGATIVE_SHARE:
        return False
    is_above_home = if_kilowatts_w[running] > _HOME_POWER_MARGIN * home.held_at(plug.time_ms[running])
    return bool(is_above_home.mean() < _MAX_ABOVE_HOME_SHARE)


def _check_is_power(plug: Series, unit: Unit | None) -> None:
    """Raise _NotAnAppliance if the readings under a heading that names no quantity are plainly something else."""
    quantity = power.other_quantity(plug)
    if quantity:
        raise _NotAnAppliance(quantity)
    if _SWITCH_HEADING.search(plug.column.heading) and np.isin(plug.values, (0, 1)).all():
        raise _NotAnAppliance("a status")
    only_rises = unit is None and power.falling_share(plug.values) == 0
    if only_rises and len(np.unique(plug.values[:_COUNT_SAMPLE_READINGS])) > _MIN_COUNT_LEVELS:
        raise _NotAnAppliance("a count that only rises")


def _unit(plug: Series, home: Series, options: Reading) -> Unit:
    """Return a plug's unit. Its own overrules `--unit`, which is meant for the home's meter in the first place."""
    column = plug.column
    unit = power.stated_unit(plug, flag=None if column.unit else options.unit)
    if column.quantity == ENERGY and (unit is None or unit.quantity != ENERGY):
        raise _NotAnAppliance("energy in no stated unit")
    if column.quantity == UNSTATED:
        _check_is_power(plug, unit)
    if unit is None:
        if _could_be_kilowatts(plug, home):
            raise InputError(f"{quoted(column.heading)} could be in W or in kW. End its heading with (W) or (kW).")
        return WATT
    # `--unit kW` does not apply to a plug whose readings are too large to be kW.
    if column.unit is None and unit.name == "kW" and power.typical_size(plug.values) > _MAX_PLUG_KW:
        return WATT
    return unit


def _plug_watts(plug: Series, home: Series, timing: Timing, options: Reading, notes: list[str]) -> Series:
    """Convert a plug's raw readings to watts. Those that no appliance could give become NaN."""
    if plug.is_blank:
        raise _NotAnAppliance("no reading")
    unit = _unit(plug, home, options)
    try:
        counter = unit.quantity == ENERGY and power.is_counter([plug], options.energy)
        conversion = power.conversion(plug, unit, counter)
    except InputError:
        raise _NotAnAppliance("energy that may be a running total or not (--energy)") from None
    if conversion.finest_s(plug) > max(_MAX_FINEST_S, timing.period_s):
        raise _NotAnAppliance("energy in steps that are too coarse")

    plug = conversion.to_watts(plug, timing.longest_step_s)
    is_impossible = (plug.values < MIN_PLUG_W) | (plug.values > MAX_PLUG_W)
    watts = np.maximum(plug.values, 0, dtype=np.float32)
    watts[is_impossible] = np.nan
    template = f"reading{{s}} {{was}} under {MIN_PLUG_W} W or over {_MAX_PLUG_KW} kW, so it is unknown there."
    notes += [f"In {quoted(plug.column.heading)}, {note}" for note in counted(is_impossible.sum(), template)]
    return replace(plug, values=watts)


def appliances_of(
    scanner: Scanner, plugs: dict[int, Series], home: Series, timing: Timing, notes: list[str]
) -> tuple[dict[str, Series], dict[int, str]]:
    """Return each appliance's watts by its name and, by the number of each plug that was not used, the reason.

    `plugs` hold raw readings, and `home` is in watts. Anything that is left out or renamed is appended to `notes`.
    """
    appliances: dict[str, Series] = {}
    unused_reasons = {}
    # Columns of energy come last, so that an appliance which also has a column of power takes that one.
    for number in sorted(plugs, key=lambda number: plugs[number].column.quantity == ENERGY):
        plug = plugs[number]
        column = plug.column
        if column.quantity == ENERGY and any(other.column.name == column.name for other in appliances.values()):
            unused_reasons[number] = "the energy of an appliance that has its power"
            continue
        name = _appliance_name(column, is_path=scanner.is_long or scanner.cells.is_json)
        if name in appliances:
            raise InputError(f"more than one column stands for {name}. Rename or remove one.")
        scanner.tally_of(number).check(tolerated=[PLACEHOLDER])
        try:
            appliances[name] = _plug_watts(plug, home, timing, scanner.options, notes)
        except _NotAnAppliance as reason:
            unused_reasons[number] = str(reason)
            continue
        notes += scanner.tally_of(number).notes()
        if name.endswith("plug") and "plug" not in column.heading.lower():
            notes.append(f"{quoted(column.heading)} is called {name}, as its own name means something else here.")
    return appliances, unused_reasons
