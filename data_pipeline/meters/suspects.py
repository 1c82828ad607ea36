"""Columns whose headings name no role, but whose readings show them to be the export or the generation."""

from collections.abc import Iterable

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.meters import words
from data_pipeline.meters.balance import DARK_W, NOISE_W
from data_pipeline.meters.headings import UNSTATED, Column, has_word
from data_pipeline.meters.series import Series

# The share of the meter's readings that has to be at or under 0 W before the other columns are looked at.
MIN_IDLE_SHARE = 0.01
_MAX_KILOWATTS = 25


def could_have_role(column: Column) -> bool:
    is_power = column.quantity in ("power", UNSTATED)
    return is_power and column.is_appliance and not has_word(words.APPLIANCES, column.name)


def takes_nothing_often(meter: Series) -> bool:
    return bool(np.mean(meter.values <= NOISE_W) > MIN_IDLE_SHARE)


def _role_shown(meter_w: np.ndarray, size_w: np.ndarray) -> str | None:
    """Export flows only while nothing is imported. Generation is never less than what is exported."""
    is_idle, is_importing, is_exporting = meter_w <= NOISE_W, meter_w > DARK_W, meter_w < -DARK_W
    is_running = size_w > DARK_W
    if is_exporting.mean() > MIN_IDLE_SHARE:
        covers = (size_w[is_exporting] > -meter_w[is_exporting] + NOISE_W).mean() > 0.95
        return "generation" if covers else None
    if is_importing.any() and is_running[is_idle].mean() > 0.5 and is_running[is_importing].mean() < 0.02:
        return "export"
    return None


def refuse_unnamed_roles(meter: Series, others: Iterable[Series], has_generation: bool) -> None:
    """`meter` is in watts, and `others` hold raw readings. To leave such a column out would misstate the home's use."""
    for other in others:
        rows = np.maximum(np.searchsorted(other.time_ms, meter.time_ms, "right") - 1, 0)
        size = np.abs(np.nan_to_num(other.values[rows]))
        unit = other.column.unit
        if unit is None:
            size = size * 1000 if size.max() < _MAX_KILOWATTS else size
        elif not other.column.unit_in_cells:
            size = size * unit.factor
        role = _role_shown(meter.values, size)
        if role == "export" or (role == "generation" and not has_generation):
            heading = other.column.heading[:60]
            raise InputError(
                f"{heading!r} behaves as the home's {role} does. If it is, name it with --{role}-column. "
                "If it is not, name the home's meter with --column."
            )
