"""Reads a table that holds one plug's power, and no home's.

It takes the same steps as a home's table in `data_pipeline.meters`, except that 0 W and a steady value are readings.
"""

from pathlib import Path

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.hold import MAX_SILENCE_S, Channel
from data_pipeline.meters import ordering, plugs, power, timeline, zones
from data_pipeline.meters.cells import open_cells
from data_pipeline.meters.headings import UNSTATED
from data_pipeline.meters.notes import listed, quoted
from data_pipeline.meters.options import Reading
from data_pipeline.meters.readings import naming
from data_pipeline.meters.scanner import Scanner
from data_pipeline.meters.series import Series
from data_pipeline.meters.units import ENERGY, POWER
from data_pipeline.resample import resample
from data_pipeline.sources.table import PLUG_HOLD_S

_MAX_PLUG_KW = plugs.MAX_PLUG_W / 1000


class _PlugScanner(Scanner):
    """Collects every column of power or energy. A home's scanner would refuse a table whose one column is `kettle`."""

    def _start_wide_series(self, appliances: bool) -> list[int]:
        positions = []
        for number, (position, column) in enumerate(self._table_columns.items()):
            if column.is_electric:
                self._start_collector(number, column)
                positions.append(position)
        return positions


def _plug_number(series: dict[int, Series], takes_first: bool) -> int:
    """Return the number of the series that holds the plug's readings. Power is preferred to energy."""
    for quantity in (POWER, UNSTATED, ENERGY):
        numbers = [number for number, one in series.items() if one.column.quantity == quantity and not one.is_blank]
        if len(numbers) > 1 and not takes_first:
            headings = listed([series[number].column.heading for number in numbers])
            raise InputError(f"each of {headings} could be the plug's power. Keep one plug's column in each file.")
        if numbers:
            return numbers[0]
    raise InputError("no column holds readings of power or energy. Export the plug's power in W or kW.")


def _in_time_order(plug: Series, scanner: Scanner, notes: list[str]) -> Series:
    group = [plug]
    if not scanner.time_parser.zoned:
        group = ordering.in_unix_time(group, scanner.zone, notes)
    group = ordering.in_order(group, notes)
    (plug,) = ordering.merge_repeated_times(group, notes)
    return ordering.without_hourly_start(plug, notes) if scanner.logger.starts_hourly else plug


def _check_not_kilowatts(plug: Series, options: Reading) -> None:
    """Refuse small readings with decimals and no unit. Small whole numbers are the watts of a lamp or a charger."""
    if power.stated_unit(plug, options.unit) or np.nanmax(plug.values) > _MAX_PLUG_KW:
        return
    if (plug.values % 1 > 0).any():
        raise InputError(f"{quoted(plug.column.heading)} could be in W or in kW. End its heading with (W) or (kW).")


def read_plug(path: Path, options: Reading, period_s: float, takes_first: bool = False) -> tuple[Channel, list[str]]:
    """Return a plug's watts on a grid of `period_s`, and notes on what was left out.

    A table with several columns of power is refused, unless `takes_first` says that the first one is the plug's.
    """
    notes: list[str] = []
    with naming(path):
        scanner = _PlugScanner(open_cells(path, zones.flagged_zone(options.timezone)), options, appliances=True)
        series = scanner.read_all()
        scanner.tally.check()
        notes += scanner.tally.notes()
        number = _plug_number(series, takes_first)
        plug = _in_time_order(series.pop(number), scanner, notes)
        timing = timeline.timing(plug, hold_s=None)
        timeline.check_period(timing.period_s, MAX_SILENCE_S)
        _check_not_kilowatts(plug, scanner.options)
        # There is no home to compare the plug with, so it stands in for one.
        in_watts, reasons = plugs.appliances_of(scanner, {number: plug}, plug, timing, notes)
        if not in_watts:
            raise InputError(f"{quoted(plug.column.heading)} holds {reasons[number]}. Export the plug's power in W.")
    (plug,) = in_watts.values()
    (channel,) = resample(plug.time_ms, [plug.values], period_s, PLUG_HOLD_S if timing.hold_s else None)
    return channel, notes
