"""Raw readings to watts: their unit, and for energy, whether it is a running total."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.meters.headings import UNSTATED, unknown_unit
from data_pipeline.meters.options import Reading
from data_pipeline.meters.series import Series
from data_pipeline.meters.timeline import SAMPLE, steps_s
from data_pipeline.meters.units import WATT, WATT_HOUR, Unit, parse_unit

# The medians that are taken for a home's watts where no unit is stated, and those that are believed where one is.
TYPICAL_W = (20, 20_000)
POSSIBLE_W = (2, 50_000)
# A fridge draws about 90 W, so a meter that counts in larger steps than this cannot show one.
MAX_STEP_W = 60
# A column with no unit that wavers within one of these ranges is the mains' voltage or frequency.
_MAINS_RANGES = {"a voltage": ((105, 130), (207, 255)), "a frequency": ((49, 51), (59, 61))}
_MIN_STEADY_MS = 2 * 3_600_000
_GIVE_UNIT = "Give --unit W, kW, Wh or kWh, or end the heading with the unit, such as (kW) for kilowatts."


@dataclass(frozen=True)
class Conversion:
    """For energy, `interval_s` is the time that a reading covers, or None for a running counter."""

    unit: Unit
    interval_s: float | None = None

    @property
    def is_counter(self) -> bool:
        return self.unit.quantity == "energy" and self.interval_s is None

    def __str__(self) -> str:
        if self.unit.quantity == "power":
            return self.unit.name
        return self.unit.name + (", a running counter" if self.is_counter else " per interval")

    def _scaled(self, series: Series) -> Series:
        values = series.values if self.unit.factor == 1 else series.values * self.unit.factor
        series = replace(series, values=values)
        # A counter that reads 0 has lost its connection, unless it has never counted.
        return series.rows(values > 0) if self.is_counter and (values > 0).any() else series

    def to_watts(self, series: Series, longest_step_s: float) -> Series:
        """Each reading's power from its time on."""
        series = self._scaled(series)
        if self.unit.quantity == "power":
            return series
        if self.interval_s:
            return replace(series, values=series.values * (3600 / self.interval_s))
        seconds = np.diff(series.time_ms, append=series.time_ms[-1:] + 1) / 1000
        used_wh = np.diff(series.values.astype(np.float64), append=np.nan)
        # A counter that falls was reset.
        used_wh[(used_wh < 0) | (seconds > longest_step_s)] = np.nan
        return replace(series, values=used_wh * 3600 / seconds)

    def finest_s(self, series: Series) -> float:
        """The shortest period in which this meter's steps of energy can show an appliance."""
        if self.unit.quantity == "power":
            return 0
        values_wh = self._scaled(series.rows(slice(SAMPLE))).values.astype(np.float64)
        used_wh = np.diff(values_wh) if self.is_counter else values_wh
        levels_wh = np.unique(used_wh[used_wh >= 0].round(3))
        return round(np.diff(levels_wh).min() * 3600 / MAX_STEP_W) if len(levels_wh) > 1 else 0


def falling_share(values: np.ndarray) -> float:
    """The share of the changes that go down. NaN where there are too few to tell."""
    changes = np.diff(values[:SAMPLE][~np.isnan(values[:SAMPLE])])
    count = np.count_nonzero(changes)
    return (changes < 0).sum() / count if count >= 10 else np.nan


def typical_size(values: np.ndarray) -> float:
    """The median size of the readings that are not 0."""
    sizes = np.abs(values[:: max(len(values) // SAMPLE, 1)])
    return float(np.median(sizes[sizes > 0])) if (sizes > 0).any() else 0.0


def other_quantity(series: Series) -> str | None:
    """What a column holds whose heading does not say, if its readings show that it is no power."""
    known = series.values[~np.isnan(series.values)] if series.column.quantity == UNSTATED else series.values[:0]
    if len(known) < 100 or np.ptp(series.time_ms) < _MIN_STEADY_MS or not np.ptp(known):
        return None
    for quantity, ranges in _MAINS_RANGES.items():
        if any(low <= known.min() and known.max() <= high for low, high in ranges):
            return quantity
    return None


def stated_unit(series: Series, flag: str | None) -> Unit | None:
    """The flag overrules a heading. Cells that state their unit were brought to W or Wh as they were parsed."""
    flagged, column = parse_unit(flag) if flag else None, series.column
    if not (column.unit and column.unit_in_cells):
        return flagged or column.unit
    if flagged and flagged.quantity != column.unit.quantity:
        raise InputError(f"its cells state another unit than --unit {flag}. Leave the flag out.")
    return WATT if column.unit.quantity == "power" else WATT_HOUR


def _check_could_be_watts(part: Series) -> None:
    """For a column that states no unit."""
    name = repr(part.column.heading[:60])
    if part.column.quantity == "energy":
        raise InputError(f"{name} holds energy, and states no unit. {_GIVE_UNIT}")
    if unit := unknown_unit(part.column.heading):
        raise InputError(f"{name} is in {unit!r}, which is no unit of power or energy known here. {_GIVE_UNIT}")
    if falling_share(part.values) < 0.02 and not (part.column.is_offset and part.column.quantity == "power"):
        raise InputError(f"the readings of {name} state no unit, and only rise, as a counter's do. {_GIVE_UNIT}")
    if quantity := other_quantity(part):
        raise InputError(f"the readings of {name} look like {quantity}. If they are power, give --unit W.")


def _units(parts: Sequence[Series], options: Reading, notes: list[str]) -> list[Unit]:
    """Parts that are added up may state no unit only if they look like a home's watts."""
    stated = [stated_unit(part, options.unit) for part in parts]
    unstated = [part for part, unit in zip(parts, stated, strict=True) if unit is None]
    for part in unstated:
        _check_could_be_watts(part)
    if unstated:
        median = sum(typical_size(part.values) for part in parts if not part.column.is_offset)
        # Solar power in kW, beside a meter in W, would pass for almost none.
        doubted = [p for p in unstated if p.column.is_offset and 0 < np.nanmax(np.abs(p.values)) < TYPICAL_W[0]]
        if doubted or set(stated) - {None, WATT} or not TYPICAL_W[0] <= median <= TYPICAL_W[1]:
            part = (doubted or unstated)[0]
            raise InputError(
                f"the readings of {part.column.heading[:60]!r} state no unit, and their median of "
                f"{typical_size(part.values):g} does not show that they are watts. {_GIVE_UNIT}"
            )
        notes.append(f"No unit is stated. The median is {median:,.0f}, so the readings are taken as watts (--unit).")
    return [unit or WATT for unit in stated]


def is_counter(energies: Sequence[Series], flag: str | None) -> bool:
    if flag:
        return flag == "counter"
    shares = [falling_share(series.values) for series in energies]
    shares = [share for share in shares if not np.isnan(share)]
    if shares and (max(shares) < 0.02 or min(shares) > 0.2):
        return max(shares) < 0.02
    raise InputError("the energy readings could be a running total or not. Give --energy counter or --energy interval.")


def conversion(series: Series, unit: Unit, counter: bool) -> Conversion:
    if unit.quantity == "power" or counter:
        return Conversion(unit)
    return Conversion(unit, float(np.median(steps_s(series.time_ms))))


def conversions(parts: Sequence[Series], options: Reading, notes: list[str]) -> list[Conversion]:
    """How each part of the home's use becomes watts."""
    units = _units(parts, options, notes)
    energies = [part for part, unit in zip(parts, units, strict=True) if unit.quantity == "energy"]
    counter = bool(energies) and is_counter(energies, options.energy)
    return [conversion(part, unit, counter) for part, unit in zip(parts, units, strict=True)]


def check_believable(watts: np.ndarray, unit: Conversion) -> None:
    median_w = typical_size(watts)
    if median_w and not POSSIBLE_W[0] <= median_w <= POSSIBLE_W[1]:
        raise InputError(f"read as {unit}, its median is {median_w:g} W, which is no home's. Give the true --unit.")
