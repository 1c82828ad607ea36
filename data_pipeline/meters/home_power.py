"""The chosen series to the home's watts, and the words for how a table was understood. Files and streams share both."""

from collections.abc import Mapping, Sequence

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.meters import power, timeline, zones
from data_pipeline.meters.balance import Balance, on_shared_times
from data_pipeline.meters.headings import ROW_NUMBERS, Column
from data_pipeline.meters.options import Reading
from data_pipeline.meters.scanner import Scanner
from data_pipeline.meters.series import Series

# A meter that counts energy in steps may count none in a short interval. That is no outage, which 0 W stands for.
_NOTHING_COUNTED_W = 1e-3


class HomePower:
    """How the chosen series become the home's watts. It is judged on their readings, and then applied to any."""

    def __init__(self, parts: Sequence[Series], options: Reading, max_period_s: float, notes: list[str]) -> None:
        self.timing = timeline.timing(max(parts, key=lambda part: len(part.time_ms)), options.hold_s)
        timeline.check_period(self.timing.period_s, max_period_s)
        self.conversions = power.conversions(parts, options, notes)
        self.balance = Balance([part.column for part in parts], options.positive)
        finest_s = (conversion.finest_s(part) for conversion, part in zip(self.conversions, parts, strict=True))
        self.finest_s = min(filter(None, finest_s), default=0)
        if self.finest_s > timeline.DRIFT * max_period_s:
            raise InputError(
                f"the meter counts in steps of {self.finest_s * power.MAX_STEP_W / 3600:g} Wh, which is too coarse to "
                f"tell appliances apart. Steps of {power.MAX_STEP_W * max_period_s / 3600:g} Wh or less, or readings "
                "of power, are needed."
            )

    def _in_watts(self, parts: Sequence[Series]) -> tuple[np.ndarray, list[np.ndarray]]:
        longest_s = self.timing.longest_step_s
        converted = [way.to_watts(part, longest_s) for way, part in zip(self.conversions, parts, strict=True)]
        return on_shared_times(converted, longest_s)

    def meter(self, parts: Sequence[Series]) -> Series:
        """What the home's meter reads, before any export or generation is set against it."""
        time_ms, watts = self._in_watts(parts)
        meters_w = [part_w for part, part_w in zip(parts, watts, strict=True) if not part.column.is_offset]
        return Series(parts[0].column, time_ms, sum(meters_w[1:], meters_w[0]))

    def __call__(self, parts: Sequence[Series]) -> Series:
        time_ms, watts = self._in_watts(parts)
        use_w = self.balance(watts).astype(np.float32, copy=False)
        if self.conversions[0].unit.quantity == "energy":
            use_w = np.where(use_w == 0, np.float32(_NOTHING_COUNTED_W), use_w)
        return Series(parts[0].column, time_ms, use_w)

    def check(self, home: Series, options: Reading) -> None:
        """A heading can state the wrong unit, which a flag then overrules."""
        if not options.unit:
            power.check_believable(home.values[home.values != np.float32(_NOTHING_COUNTED_W)], self.conversions[0])

    def understood(self, scanner: Scanner) -> dict[str, str]:
        period_s, hold_s = self.timing
        in_cells = self.balance.columns[0].unit_in_cells
        return {
            "Layout": scanner.logger.name,
            "Time column": scanner.time_heading,
            "Readings": str(self.balance),
            "Unit": "from each cell" if in_cells else "; ".join(dict.fromkeys(map(str, self.conversions))),
            "Time zone": "as each time states" if scanner.clock.zoned else scanner.zone or "UTC",
            "Period": f"{period_s:g} s" + (f", on change, each reading held for up to {hold_s:g} s" if hold_s else ""),
        }


def table_notes(scanner: Scanner) -> list[str]:
    notes = []
    if scanner.cut_off:
        notes.append(f"The logger cut this export short ({scanner.cut_off!r}). Export the rest as another file.")
    if not scanner.clock.zoned and scanner.zone is None:
        notes.append(zones.ZONELESS)
    return notes


def unused_notes(columns: Sequence[Column], used: Sequence[int], reasons: Mapping[int, str] = {}) -> list[str]:
    """Names every column that was not used, grouped by what it holds."""
    by_reason: dict[str, list[str]] = {}
    for at, column in enumerate(columns):
        if at not in used and column.quantity != ROW_NUMBERS:
            reason = reasons.get(at) or ("not part of the home's total" if column.is_electric else column.quantity)
            by_reason.setdefault(reason, []).append(repr(column.heading[:60]))
    groups = [f"{', '.join(headings)} ({reason})" for reason, headings in by_reason.items()]
    return [f"Not used: {'; '.join(groups)}."] if groups else []
