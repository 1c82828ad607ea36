"""Detects columns whose headings name no role, but whose readings show them to be the export or the generation.

To leave such a column out would misstate the home's use, so the user is asked to name it.
"""

from collections.abc import Iterable

import numpy as np
from jaxtyping import Float

from data_pipeline.errors import InputError
from data_pipeline.meters import words
from data_pipeline.meters.balance import DARK_W, NOISE_W
from data_pipeline.meters.headings import UNSTATED, Column
from data_pipeline.meters.notes import quoted
from data_pipeline.meters.series import Series
from data_pipeline.meters.units import POWER
from data_pipeline.meters.words import has_word

# The other columns are looked at only if the meter imports nothing in more than this share of its readings.
_MIN_IDLE_SHARE = 0.01
# A column with no unit that stays under this value is taken to be in kW.
_MAX_KILOWATTS = 25
# A column is the generation if it is at least as large as the export in this share of the exporting readings.
_MIN_COVERED_SHARE = 0.95
# A column is the export if it runs in most of the meter's idle readings, and in hardly any that import.
_MIN_RUNNING_WHILE_IDLE = 0.5
_MAX_RUNNING_WHILE_IMPORTING = 0.02


def could_have_role(column: Column) -> bool:
    """Return whether a column was taken for an appliance's power only because its heading names nothing known."""
    could_be_power = column.quantity in (POWER, UNSTATED)
    return could_be_power and column.is_appliance and not has_word(words.APPLIANCES, column.name)


def is_often_idle(meter: Series) -> bool:
    """Return whether a meter, in watts, often imports nothing, as one beside solar panels does."""
    return bool(np.mean(meter.values <= NOISE_W) > _MIN_IDLE_SHARE)


def _magnitude_w(other: Series, meter: Series) -> Float[np.ndarray, "readings"]:
    """Return the size of a column's raw readings, in watts, at the meter's times."""
    magnitude = np.abs(np.nan_to_num(other.held_at(meter.time_ms)))
    if other.column.unit is None:
        return magnitude * 1000 if magnitude.max() < _MAX_KILOWATTS else magnitude
    if other.column.unit_in_cells:
        return magnitude
    return magnitude * other.column.unit.factor


def _evident_role(meter_w: Float[np.ndarray, "readings"], other_w: Float[np.ndarray, "readings"]) -> str | None:
    """Return the role that a column's readings show, if any.

    Generation is never less than what is exported, and export flows only while nothing is imported.
    """
    is_exporting = meter_w < -DARK_W
    if is_exporting.mean() > _MIN_IDLE_SHARE:
        covers_export = other_w[is_exporting] > -meter_w[is_exporting] + NOISE_W
        return "generation" if covers_export.mean() > _MIN_COVERED_SHARE else None

    is_importing = meter_w > DARK_W
    if not is_importing.any():
        return None
    is_running = other_w > DARK_W
    runs_while_idle = is_running[meter_w <= NOISE_W].mean() > _MIN_RUNNING_WHILE_IDLE
    rests_while_importing = is_running[is_importing].mean() < _MAX_RUNNING_WHILE_IMPORTING
    return "export" if runs_while_idle and rests_while_importing else None


def refuse_unnamed_roles(meter: Series, others: Iterable[Series], has_generation: bool) -> None:
    """Raise an InputError if any other column behaves as export or generation. Only `meter` is in watts yet."""
    for other in others:
        role = _evident_role(meter.values, _magnitude_w(other, meter))
        if role == "export" or (role == "generation" and not has_generation):
            raise InputError(
                f"{quoted(other.column.heading)} behaves as the home's {role} does. "
                f"If it is, name it with --{role}-column. If it is not, name the home's meter with --column."
            )
