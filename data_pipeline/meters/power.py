"""A series of raw readings to watts in time order, with a note of everything that was taken for granted."""

import re
from dataclasses import replace

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.meters import times
from data_pipeline.meters.columns import Series
from data_pipeline.meters.options import Reading
from data_pipeline.recording import DAY_MS

TYPICAL_W = (20, 20_000)
# A fridge draws about 90 W, so a meter that counts in larger steps than this cannot show one.
MAX_STEP_W = 60
ZONELESS = "The times state no zone, so they are taken as UTC (--timezone)."
_SAMPLE = 1_000_000


def counted(count: int, what: str) -> list[str]:
    """A note such as `3 rows were ...`, or none. `{s}` and `{was}` follow the count."""
    text = what.format(s="" if count == 1 else "s", was="was" if count == 1 else "were")
    return [f"{count:,} {text}"] if count else []


def _rows(series: Series, index: np.ndarray | slice) -> Series:
    return replace(series, time_ms=series.time_ms[index], values=series.values[index])


def steps_s(time_ms: np.ndarray) -> np.ndarray:
    """The steps between distinct times, from stretches spread over a long series."""
    pieces = np.array_split(time_ms, max(len(time_ms) // 10_000, 1))
    steps = np.concatenate([np.diff(np.unique(piece)) for piece in pieces[:: max(len(time_ms) // _SAMPLE, 1)]])
    if not len(steps):
        raise InputError("it has readings at one time only. Export some hours at least.")
    return steps / 1000


def zone_of(heading: str, options: Reading) -> str | None:
    """The zone that the flag gives, or that the time column's heading states."""
    if options.timezone:
        if not (zone := times.find_zone(options.timezone)):
            raise InputError(f"--timezone {options.timezone} is no time zone. Write one such as Europe/London.")
        return zone
    stated = re.search(r"[(\[]([^()\[\]]{3,40})[)\]]", heading)
    return times.find_zone(stated[1]) if stated else None


def in_utc(series: Series, zone: str | None, notes: list[str]) -> Series:
    """For times that state no zone."""
    if zone is None:
        if times.clocks_go_back(series.time_ms, series.values):
            raise InputError("its clock goes back an hour one night, so its times are local. Give --timezone.")
        return series
    time_ms, known = times.to_utc(series.time_ms, zone)
    notes += counted((~known).sum(), "reading{s} in the hour that autumn repeats could be either, and {was} left out.")
    return _rows(replace(series, time_ms=time_ms), slice(None) if known.all() else known)


def in_order(series: Series, notes: list[str]) -> Series:
    """Sorted, and without strays: a few rows that lie more than a year from all others come from an unset clock."""
    if (series.time_ms[1:] < series.time_ms[:-1]).any():
        series = _rows(series, np.argsort(series.time_ms, kind="stable"))
    edges = np.r_[0, np.flatnonzero(np.diff(series.time_ms) > 365 * DAY_MS) + 1, len(series.time_ms)]
    sizes = np.diff(edges)
    if (stray := (sizes < 10) & (sizes < sizes.max() / 10)).any():
        notes += counted(sizes[stray].sum(), "reading{s} {was} dated more than a year from the rest, and left out.")
        series = _rows(series, np.repeat(~stray, sizes))
    return series


def once_each(series: Series, notes: list[str]) -> Series:
    """Rows that share a time become their mean."""
    repeats = series.time_ms[1:] == series.time_ms[:-1]
    if not repeats.any():
        return series
    values, first = series.values, np.flatnonzero(np.r_[True, ~repeats])
    clashes = (repeats & (np.abs(np.diff(values)) > 0)).sum()
    if clashes > len(first) / 2 and np.median(steps_s(series.time_ms)) > 1:
        raise InputError(
            "many rows share each time and differ. Either the seconds were lost, so save times with seconds, "
            "or the rows are several meters', so export one."
        )
    notes += counted(repeats.sum(), "row{s} repeated a time, and {was} merged.")
    with np.errstate(invalid="ignore"):
        means = np.add.reduceat(np.nan_to_num(values), first) / np.add.reduceat(~np.isnan(values), first, dtype=int)
    return replace(series, time_ms=series.time_ms[first], values=means)


def _falling_share(values: np.ndarray) -> float:
    """Of the changes. NaN where there are too few to tell."""
    changes = np.diff(values[:_SAMPLE][~np.isnan(values[:_SAMPLE])])
    return (changes < 0).sum() / count if (count := (changes != 0).sum()) >= 10 else np.nan


def unit_of(parts: list[Series], options: Reading, notes: list[str]) -> list[str]:
    """Each part's unit. Parts that are added up may state none only if their sum looks like watts."""
    stated = [part.unit for part in parts]
    if options.unit and any(part.in_cells and part.unit != options.unit.removeprefix("k") for part in parts):
        raise InputError(f"its cells state another unit than --unit {options.unit}. Leave the flag out.")
    if options.unit or all(stated):
        return [str(part.unit if part.in_cells else options.unit or part.unit) for part in parts]
    remedy = "Give --unit W, kW, Wh or kWh, or end the heading with the unit, such as (kW) for kilowatts."
    if any(_falling_share(part.values) < 0.02 for part in parts):
        raise InputError(f"the readings state no unit, and only rise, as a counter's do. {remedy}")
    samples = [part.values[:: max(len(part.values) // _SAMPLE, 1)] for part in parts]
    median = sum(float(np.median(values[values > 0])) for values in samples if (values > 0).any())
    if any(unit not in (None, "W") for unit in stated) or not TYPICAL_W[0] <= median <= TYPICAL_W[1]:
        raise InputError(f"the readings state no unit, and their median of {median:g} is no home's watts. {remedy}")
    notes.append(f"No unit is stated. The median is {median:,.0f}, so the readings are taken as watts (--unit).")
    return ["W"] * len(parts)


def energy_kind(parts: list[Series], options: Reading) -> str:
    falling = [share for part in parts if not np.isnan(share := _falling_share(part.values))]
    if options.energy or (falling and (max(falling) < 0.02 or min(falling) > 0.2)):
        return options.energy or ("counter" if max(falling) < 0.02 else "interval")
    raise InputError("the energy readings could be a running total or not. Give --energy counter or --energy interval.")


def to_watts(series: Series, unit: str, kind: str | None, hold_s: float) -> tuple[Series, float]:
    """Each reading's power from its time on, and the meter's step in Wh, which is 0 for power."""
    values = series.values * 1000 if unit.startswith("k") else series.values
    if not unit.endswith("h"):
        return replace(series, values=values), 0
    if kind == "counter":
        # A counter that reads 0 has lost its connection, and one that falls was reset.
        series, values = _rows(series, values > 0), values[values > 0].astype(np.float64)
        seconds = np.diff(series.time_ms, append=series.time_ms[-1:] + 1) / 1000
        used_wh = np.diff(values, append=np.nan)
        used_wh[(used_wh < 0) | (seconds > hold_s)] = np.nan
        watts = used_wh * 3600 / seconds
    else:
        used_wh, watts = values, values * (3600 / float(np.median(steps_s(series.time_ms))))
    # A meter that counts in steps may count none in a short interval. That is no outage, which 0 W stands for.
    watts = np.where(watts == 0, 1e-3, watts)
    levels = np.unique(used_wh[:_SAMPLE][used_wh[:_SAMPLE] >= 0].round(3))
    return replace(series, values=watts), float(np.diff(levels).min()) if len(levels) > 1 else 0


def added(parts: list[Series], signs: list[int], hold_s: float) -> Series:
    """Phases that were read at different times are each held until their next reading."""
    first = parts[0]
    if all(np.array_equal(part.time_ms, first.time_ms) for part in parts):
        total = first.values if len(parts) == 1 else sum(s * p.values for s, p in zip(signs, parts, strict=True))
        return replace(first, values=np.asarray(total))
    time_ms = np.unique(np.concatenate([part.time_ms for part in parts]))
    total = np.zeros(len(time_ms))
    for sign, part in zip(signs, parts, strict=True):
        last = np.searchsorted(part.time_ms, time_ms, "right") - 1
        # A phase with nothing on it has no change to report.
        fresh = (time_ms - part.time_ms[last] <= hold_s * 1000) | (part.values[last] == 0)
        total += np.where((last >= 0) & fresh, sign * part.values[last], np.nan)
    return replace(first, time_ms=time_ms, values=total)
