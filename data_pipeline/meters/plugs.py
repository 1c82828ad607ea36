"""The appliances' columns of a table: their names, and their readings as watts."""

import re
from dataclasses import replace

import numpy as np

from data_pipeline.appliances import canonical
from data_pipeline.errors import InputError
from data_pipeline.meters import power, words
from data_pipeline.meters.headings import UNSTATED, Column
from data_pipeline.meters.notes import PLACEHOLDER, counted
from data_pipeline.meters.options import Reading
from data_pipeline.meters.scanner import Scanner
from data_pipeline.meters.series import Series
from data_pipeline.meters.timeline import Timing
from data_pipeline.meters.units import WATT, Unit

MAX_PLUG_W = 25_000
# A clamp that measures nothing reads a little under 0 W.
MIN_PLUG_W = -25
# These name other things in a run's files and in the estimates.
_TAKEN_NAMES = re.compile(r"timestamp|aggregate|residual|house|seed|model|meter|mean|all|.*_(true|on)")


class Unusable(Exception):
    """A column is no appliance's power. The message completes "it holds ..."."""


def _is_filler(word: str) -> bool:
    return bool(words.FILLERS.fullmatch(word) or words.POWER.fullmatch(word))


def _appliance_name(column: Column, is_entity: bool) -> str:
    """The entity `sensor.fridge_power`, the topic `home/fridge/power` and the path `power.fridge` are the fridge."""
    name = canonical(column.title)
    if is_entity:
        said = name.split("_")
        while len(said) > 1 and (_is_filler(said[0]) or (said[0] == "home" and "/" in column.title)):
            said.pop(0)
        while len(said) > 1 and _is_filler(said[-1]):
            said.pop()
        name = canonical("_".join(said))
    return f"{name}_plug".lstrip("_") if not name or _TAKEN_NAMES.fullmatch(name) else name


def _could_be_kilowatts(plug: Series, home: Series) -> bool:
    """Whether the readings are small, and would lie between a clamp's idling and the home's power if they were kW."""
    running = np.flatnonzero(plug.values > 0)
    if not len(running) or np.nanmax(plug.values) > MAX_PLUG_W / 1000:
        return False
    if (1000 * plug.values < MIN_PLUG_W).mean() > 0.01:
        return False
    home_w = home.values[np.maximum(np.searchsorted(home.time_ms, plug.time_ms[running], "right") - 1, 0)]
    return bool((1000 * plug.values[running] > 1.2 * home_w).mean() < 0.2)


def _unit(plug: Series, home: Series, options: Reading) -> Unit:
    """A plug's own unit overrules the flag, which is there for the home's."""
    column = plug.column
    unit = power.stated_unit(plug, None if column.unit else options.unit)
    if column.quantity == "energy" and not (unit and unit.quantity == "energy"):
        raise Unusable("energy in no stated unit")
    if column.quantity == UNSTATED:
        if quantity := power.other_quantity(plug):
            raise Unusable(quantity)
        if re.search(r"(?i)[\W_](on|state|switch)$", column.heading) and np.isin(plug.values, (0, 1)).all():
            raise Unusable("a status")
        if unit is None and power.falling_share(plug.values) == 0 and len(np.unique(plug.values[:10_000])) > 100:
            raise Unusable("a count that only rises")
    if unit is None and _could_be_kilowatts(plug, home):
        raise InputError(f"{column.heading[:60]!r} could be in W or in kW. End its heading with (W) or (kW).")
    if column.unit is None and unit and unit.name == "kW" and power.typical_size(plug.values) > MAX_PLUG_W / 1000:
        return WATT
    return unit or WATT


def _plug_watts(plug: Series, home: Series, timing: Timing, options: Reading, notes: list[str]) -> Series:
    """`home` is in watts. A reading that no appliance could give makes this one unknown, and costs nothing else."""
    if np.isnan(plug.values).all():
        raise Unusable("no reading")
    unit = _unit(plug, home, options)
    try:
        counter = unit.quantity == "energy" and power.is_counter([plug], options.energy)
        conversion = power.conversion(plug, unit, counter)
    except InputError:
        raise Unusable("energy that may be a running total or not (--energy)") from None
    if conversion.finest_s(plug) > max(60, timing.period_s):
        raise Unusable("energy in steps that are too coarse")
    plug = conversion.to_watts(plug, timing.longest_step_s)
    watts = np.maximum(plug.values, 0, dtype=np.float32)
    impossible = (plug.values < MIN_PLUG_W) | (plug.values > MAX_PLUG_W)
    watts[impossible] = np.nan
    what = f"reading{{s}} {{was}} under {MIN_PLUG_W} W or over {MAX_PLUG_W // 1000} kW, so it is unknown there."
    notes += [f"In {plug.column.heading[:60]!r}, {note}" for note in counted(impossible.sum(), what)]
    return replace(plug, values=watts)


def appliances_of(
    scanner: Scanner, series: dict[int, Series], home: Series, timing: Timing, notes: list[str]
) -> tuple[dict[str, Series], dict[int, str]]:
    """Each appliance's watts by its name, and for each column that gives none, what it holds."""
    appliances: dict[str, Series] = {}
    reasons = {}
    # Where an appliance has a column of power and one of energy, the power is used.
    for number in sorted(series, key=lambda number: series[number].column.quantity == "energy"):
        plug = series[number]
        name = _appliance_name(plug.column, scanner.is_long or scanner.cells.is_json)
        is_energy = plug.column.quantity == "energy"
        if is_energy and any(other.column.name == plug.column.name for other in appliances.values()):
            reasons[number] = "the energy of an appliance that has its power"
            continue
        if name in appliances:
            raise InputError(f"more than one column stands for {name}. Rename or remove one.")
        scanner.tally_of(number).check(tolerated=[PLACEHOLDER])
        try:
            appliances[name] = _plug_watts(plug, home, timing, scanner.options, notes)
        except Unusable as reason:
            reasons[number] = str(reason)
            continue
        notes += scanner.tally_of(number).notes()
        if name.endswith("plug") and "plug" not in plug.column.heading.lower():
            notes.append(f"{plug.column.heading[:60]!r} is called {name}, as its own name means something else here.")
    return appliances, reasons
