"""Turns the chosen series into the home's watts, and says how the table was understood. Files and streams share it."""

from collections.abc import Mapping, Sequence

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.meters import power, timeline, zones
from data_pipeline.meters.balance import Balance, on_shared_times
from data_pipeline.meters.headings import ROW_NUMBERS, Column
from data_pipeline.meters.notes import quoted
from data_pipeline.meters.options import Reading
from data_pipeline.meters.scanner import Scanner
from data_pipeline.meters.series import Series
from data_pipeline.meters.units import ENERGY

# A meter that counts energy in steps may count none in a short interval. 0 W would be taken for an outage, so such a
# reading gets this power.
_NOTHING_COUNTED_W = np.float32(1e-3)


class HomePower:
    """Converts the *parts* of the home's use, which are the series that `roles` chose, into its watts.

    The units and the timing are judged once, from the readings given here, and then apply to any later readings.

    Attributes:
        timing: How often the logger writes.
        conversions: How each part becomes watts.
        balance: How the parts add up.
        finest_s: The shortest period that a meter's steps of energy allow, or 0 if any period will do.
    """

    def __init__(self, parts: Sequence[Series], options: Reading, max_period_s: float, notes: list[str]) -> None:
        longest_part = max(parts, key=lambda part: len(part.time_ms))
        self.timing = timeline.timing(longest_part, options.hold_s)
        timeline.check_period(self.timing.period_s, max_period_s)
        self.conversions = power.conversions(parts, options, notes)
        self.balance = Balance([part.column for part in parts], options.positive)

        periods_s = [conversion.finest_s(part) for conversion, part in zip(self.conversions, parts, strict=True)]
        self.finest_s = min((period_s for period_s in periods_s if period_s), default=0)
        if self.finest_s > timeline.DRIFT * max_period_s:
            step_wh = self.finest_s * power.MAX_STEP_W / power.HOUR_S
            max_step_wh = max_period_s * power.MAX_STEP_W / power.HOUR_S
            raise InputError(
                f"the meter counts in steps of {step_wh:g} Wh, which is too coarse to tell appliances apart. "
                f"Steps of {max_step_wh:g} Wh or less, or readings of power, are needed."
            )

    def _in_watts(self, parts: Sequence[Series]) -> tuple[np.ndarray, list[np.ndarray]]:
        """Return the times of all the parts, and each part's watts at those times."""
        longest_step_s = self.timing.longest_step_s
        converted = []
        for conversion, part in zip(self.conversions, parts, strict=True):
            converted.append(conversion.to_watts(part, longest_step_s))
        return on_shared_times(converted, longest_step_s)

    def meter(self, parts: Sequence[Series]) -> Series:
        """Return the watts that the home's meter reads, before any export or generation is set against them."""
        time_ms, watts = self._in_watts(parts)
        phases_w = [watts[index] for index, part in enumerate(parts) if not part.column.is_export_or_generation]
        return Series(parts[0].column, time_ms, sum(phases_w[1:], start=phases_w[0]))

    def __call__(self, parts: Sequence[Series]) -> Series:
        """Return the home's use in watts. The balance learns its signs from every reading that passes through here."""
        time_ms, watts = self._in_watts(parts)
        use_w = self.balance(watts).astype(np.float32, copy=False)
        if self.conversions[0].unit.quantity == ENERGY:
            use_w = np.where(use_w == 0, _NOTHING_COUNTED_W, use_w)
        return Series(parts[0].column, time_ms, use_w)

    def check(self, home: Series, options: Reading) -> None:
        """Raise an InputError if the home's watts show that a heading states the wrong unit. `--unit` is believed."""
        if not options.unit:
            power.check_believable(home.values[home.values != _NOTHING_COUNTED_W], self.conversions[0])

    def understood(self, scanner: Scanner) -> dict[str, str]:
        """Describe how the table was read, topic by topic, for the user to check."""
        if self.balance.columns[0].unit_in_cells:
            unit = "from each cell"
        else:
            unit = "; ".join(dict.fromkeys(str(conversion) for conversion in self.conversions))
        zone = "as each time states" if scanner.time_parser.zoned else scanner.zone
        period = f"{self.timing.period_s:g} s"
        if self.timing.hold_s:
            period += f", on change, each reading held for up to {self.timing.hold_s:g} s"
        return {
            "Layout": scanner.logger.name,
            "Time column": scanner.time_heading,
            "Readings": str(self.balance),
            "Unit": unit,
            "Time zone": zone or "UTC",
            "Period": period,
        }


def table_notes(scanner: Scanner) -> list[str]:
    """Return the notes on the table as a whole: that its logger cut it short, or that its times have no zone."""
    notes = []
    if scanner.cut_off:
        notes.append(f"The logger cut this export short ({quoted(scanner.cut_off)}). Export the rest as another file.")
    if not scanner.time_parser.zoned and scanner.zone is None:
        notes.append(zones.ZONELESS)
    return notes


def unused_notes(columns: Sequence[Column], used: Sequence[int], reasons: Mapping[int, str]) -> list[str]:
    """Return a note that names every unused column. Its reason is given in `reasons`, or else is what it holds."""
    headings_by_reason: dict[str, list[str]] = {}
    for number, column in enumerate(columns):
        if number in used or column.quantity == ROW_NUMBERS:
            continue
        usual_reason = "not part of the home's total" if column.is_electric else column.quantity
        reason = reasons.get(number, usual_reason)
        headings_by_reason.setdefault(reason, []).append(quoted(column.heading))
    if not headings_by_reason:
        return []
    groups = [f"{', '.join(headings)} ({reason})" for reason, headings in headings_by_reason.items()]
    return [f"Not used: {'; '.join(groups)}."]
