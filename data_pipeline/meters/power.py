"""Converts raw readings to watts, after working out their unit and whether energy is a running counter.

Energy comes either as a *counter*, which is the meter's running total, or as the amount used in each interval.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float

from data_pipeline.conversions import HOUR_S
from data_pipeline.errors import InputError
from data_pipeline.meters.headings import UNSTATED, unknown_unit
from data_pipeline.meters.notes import quoted
from data_pipeline.meters.options import Reading
from data_pipeline.meters.series import Series
from data_pipeline.meters.timeline import steps_s
from data_pipeline.meters.units import ENERGY, POWER, WATT, WATT_HOUR, Unit, parse_unit

# A fridge draws about 90 W, so a meter whose steps of energy amount to more power than this cannot show one.
MAX_STEP_W = 60

# Readings that state no unit are taken for watts if their median lies in this range.
_MIN_TYPICAL_W = 20
_MAX_TYPICAL_W = 20_000
# A stated unit is believed if it puts the median in this range.
_MIN_POSSIBLE_W = 2
_MAX_POSSIBLE_W = 50_000
# A counter falls in less than the first share of its changes, and energy per interval in more than the second.
_MAX_COUNTER_FALLS = 0.02
_MIN_INTERVAL_FALLS = 0.2
_MIN_CHANGES = 10
# A column with no unit that wavers within one of these ranges, for long enough, is the mains' voltage or frequency.
_MAINS_RANGES = {"a voltage": ((105, 130), (207, 255)), "a frequency": ((49, 51), (59, 61))}
_MIN_STEADY_MS = 2 * HOUR_S * 1000
_MIN_STEADY_READINGS = 100
# A long series is judged by this many of its readings.
_SAMPLE_READINGS = 1_000_000
_GIVE_UNIT = "Give --unit W, kW, Wh or kWh, or end the heading with the unit, such as (kW) for kilowatts."


@dataclass(frozen=True)
class Conversion:
    """How one series' raw readings become watts."""

    unit: Unit
    interval_s: float | None = None
    """For energy per interval, the time that each reading covers. It is None for power and for a counter."""

    @property
    def is_counter(self) -> bool:
        """Whether the readings are a running total of energy."""
        return self.unit.quantity == ENERGY and self.interval_s is None

    def __str__(self) -> str:
        if self.unit.quantity == POWER:
            return self.unit.name
        if self.is_counter:
            return f"{self.unit.name}, a running counter"
        return f"{self.unit.name} per interval"

    def _in_base_unit(self, series: Series) -> Series:
        """Return the readings in W or in Wh."""
        if self.unit.factor != 1:
            series = replace(series, values=series.values * self.unit.factor)
        # A counter that reads 0 has lost its connection, unless it has never counted.
        if self.is_counter and (series.values > 0).any():
            return series.rows(series.values > 0)
        return series

    def to_watts(self, series: Series, longest_step_s: float) -> Series:
        """Return the power from each reading's time on. Across a longer step, a counter's power is unknown."""
        series = self._in_base_unit(series)
        if self.unit.quantity == POWER:
            return series
        if self.interval_s:
            return replace(series, values=series.values * (HOUR_S / self.interval_s))
        step_s = np.diff(series.time_ms, append=series.time_ms[-1:] + 1) / 1000
        used_wh = np.diff(series.values.astype(np.float64), append=np.nan)
        was_reset = used_wh < 0
        used_wh[was_reset | (step_s > longest_step_s)] = np.nan
        return replace(series, values=used_wh * HOUR_S / step_s)

    def finest_s(self, series: Series) -> float:
        """Return the shortest period at which this meter's steps of energy can show an appliance, or 0 for any."""
        if self.unit.quantity == POWER:
            return 0
        values_wh = self._in_base_unit(series.rows(slice(_SAMPLE_READINGS))).values.astype(np.float64)
        used_wh = np.diff(values_wh) if self.is_counter else values_wh
        levels_wh = np.unique(used_wh[used_wh >= 0].round(3))
        if len(levels_wh) <= 1:
            return 0
        resolution_wh = np.diff(levels_wh).min()
        return round(resolution_wh * HOUR_S / MAX_STEP_W)


def falling_share(values: Float[np.ndarray, "readings"]) -> float:
    """Return the share of a series' changes that go down, or NaN if there are too few changes to tell."""
    sample = values[:_SAMPLE_READINGS]
    changes = np.diff(sample[~np.isnan(sample)])
    change_count = np.count_nonzero(changes)
    if change_count < _MIN_CHANGES:
        return np.nan
    return (changes < 0).sum() / change_count


def typical_size(values: Float[np.ndarray, "readings"]) -> float:
    """Return the median magnitude of the readings that are not 0, or 0 if there are none."""
    magnitudes = np.abs(values[:: max(len(values) // _SAMPLE_READINGS, 1)])
    magnitudes = magnitudes[magnitudes > 0]
    return float(np.median(magnitudes)) if len(magnitudes) else 0.0


def other_quantity(series: Series) -> str | None:
    """Return "a voltage" or "a frequency" if a column's heading names no quantity and its readings look like one."""
    if series.column.quantity != UNSTATED:
        return None
    known = series.values[~np.isnan(series.values)]
    if len(known) < _MIN_STEADY_READINGS or np.ptp(series.time_ms) < _MIN_STEADY_MS or np.ptp(known) == 0:
        return None
    for quantity, ranges in _MAINS_RANGES.items():
        if any(low <= known.min() and known.max() <= high for low, high in ranges):
            return quantity
    return None


def stated_unit(series: Series, flag: str | None) -> Unit | None:
    """Return the unit of a series' values, if any is stated. The user's `--unit` overrules a heading, but not cells."""
    flagged = parse_unit(flag) if flag else None
    column = series.column
    if not (column.unit and column.unit_in_cells):
        return flagged or column.unit
    if flagged and flagged.quantity != column.unit.quantity:
        raise InputError(f"its cells state another unit than --unit {flag}. Leave the flag out.")
    # Cells that state their unit were converted as they were parsed.
    return WATT if column.unit.quantity == POWER else WATT_HOUR


def _check_could_be_watts(part: Series) -> None:
    """Raise an InputError if a column that states no unit shows any sign of being something other than watts."""
    column = part.column
    name = quoted(column.heading)
    if column.quantity == ENERGY:
        raise InputError(f"{name} holds energy, and states no unit. {_GIVE_UNIT}")
    unit_text = unknown_unit(column.heading)
    if unit_text:
        raise InputError(f"{name} is in {unit_text!r}, which is no unit of power or energy known here. {_GIVE_UNIT}")
    # Solar power only rises too, in a table that covers one morning.
    is_solar_power = column.is_export_or_generation and column.quantity == POWER
    if falling_share(part.values) < _MAX_COUNTER_FALLS and not is_solar_power:
        raise InputError(f"the readings of {name} state no unit, and only rise, as a counter's do. {_GIVE_UNIT}")
    quantity = other_quantity(part)
    if quantity:
        raise InputError(f"the readings of {name} look like {quantity}. If they are power, give --unit W.")


def _not_watts_error(part: Series) -> InputError:
    return InputError(
        f"the readings of {quoted(part.column.heading)} state no unit, and their median of "
        f"{typical_size(part.values):g} does not show that they are watts. {_GIVE_UNIT}"
    )


def _units(parts: Sequence[Series], options: Reading, notes: list[str]) -> list[Unit]:
    """Return the unit of each part of the home's use. A part may state none only if all look like a home's watts."""
    stated = [stated_unit(part, options.unit) for part in parts]
    unstated_parts = [part for part, unit in zip(parts, stated, strict=True) if unit is None]
    if unstated_parts:
        for part in unstated_parts:
            _check_could_be_watts(part)
        for part in unstated_parts:
            # Solar power in kW, beside a meter in W, would pass for almost no power.
            if part.column.is_export_or_generation and 0 < np.nanmax(np.abs(part.values)) < _MIN_TYPICAL_W:
                raise _not_watts_error(part)
        has_other_unit = any(unit not in (None, WATT) for unit in stated)
        median = sum(typical_size(part.values) for part in parts if not part.column.is_export_or_generation)
        if has_other_unit or not _MIN_TYPICAL_W <= median <= _MAX_TYPICAL_W:
            raise _not_watts_error(unstated_parts[0])
        notes.append(f"No unit is stated. The median is {median:,.0f}, so the readings are taken as watts (--unit).")
    return [unit or WATT for unit in stated]


def is_counter(energies: Sequence[Series], flag: str | None) -> bool:
    """Return whether these series of energy are all counters. The user's `--energy` decides, if it is given."""
    if flag:
        return flag == "counter"
    shares = [falling_share(series.values) for series in energies]
    shares = [share for share in shares if not np.isnan(share)]
    if shares and max(shares) < _MAX_COUNTER_FALLS:
        return True
    if shares and min(shares) > _MIN_INTERVAL_FALLS:
        return False
    raise InputError("the energy readings could be a running total or not. Give --energy counter or --energy interval.")


def conversion(series: Series, unit: Unit, counter: bool) -> Conversion:
    """Return the conversion for a series in this unit. Energy that is no counter covers the series' median step."""
    if unit.quantity == POWER or counter:
        return Conversion(unit)
    return Conversion(unit, interval_s=float(np.median(steps_s(series.time_ms))))


def conversions(parts: Sequence[Series], options: Reading, notes: list[str]) -> list[Conversion]:
    """Return the conversion for each part of the home's use, and append any assumption to `notes`."""
    units = _units(parts, options, notes)
    energies = [part for part, unit in zip(parts, units, strict=True) if unit.quantity == ENERGY]
    counter = bool(energies) and is_counter(energies, options.energy)
    return [conversion(part, unit, counter) for part, unit in zip(parts, units, strict=True)]


def check_believable(watts: Float[np.ndarray, "readings"], read_as: Conversion) -> None:
    """Raise an InputError if the median of a home's converted readings is one that no home has."""
    median_w = typical_size(watts)
    if median_w and not _MIN_POSSIBLE_W <= median_w <= _MAX_POSSIBLE_W:
        raise InputError(f"read as {read_as}, its median is {median_w:g} W, which is no home's. Give the true --unit.")
