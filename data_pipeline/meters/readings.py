"""The one path from a user's table to watts, with a record of how it was understood."""

import csv
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from data_pipeline.errors import InputError
from data_pipeline.meters import plugs, roles, suspects, timeline, zones
from data_pipeline.meters.cells import open_cells
from data_pipeline.meters.home_power import HomePower, table_notes, unused_notes
from data_pipeline.meters.options import Reading
from data_pipeline.meters.scanner import Scanner
from data_pipeline.meters.series import Series
from data_pipeline.reading_filter import ReadingFilter
from data_pipeline.recording import DAY_MS

_DAMAGE = (pa.ArrowException, EOFError, csv.Error, lzma.LZMAError, zipfile.BadZipFile, zlib.error, OverflowError)
# No home exports for more of a day than this.
_MOSTLY = 0.6


@dataclass(frozen=True)
class Readings:
    """The home's use in time order, NaN where the logger had none. `hold_s` is set for change-only logging.

    `finest_s` is the shortest period that the readings can fill: their own, unless the meter counts in coarse steps.
    Times are to be shown, and days cut, in `zone`, which is called `zone_name`. `appliances` are in watts too.
    """

    time_ms: np.ndarray
    watts: np.ndarray
    period_s: float
    finest_s: float
    hold_s: float | None
    zone: str = "UTC"
    zone_name: str = "UTC"
    understood: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    appliances: dict[str, Series] = field(default_factory=dict)


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Errors inside say what is wrong with "it". This puts the file's name in front."""
    name = source if isinstance(source, Path | str) else "The table"
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except _DAMAGE as error:
        raise InputError(f"{name}: it is damaged, or not what its name says ({str(error)[:120]!r}).") from None
    except OSError as error:
        raise InputError(f"{name}: it cannot be read ({error.strerror or str(error)[:120]}).") from None


def _in_time_order(series: dict[int, Series], scanner: Scanner, notes: list[str]) -> dict[int, Series]:
    """Series that share their times go on sharing them."""
    groups: dict[int, list[int]] = {}
    for number, readings in series.items():
        groups.setdefault(id(readings.time_ms), []).append(number)
    ordered: dict[int, Series] = {}
    for numbers in groups.values():
        group = [series.pop(number) for number in numbers]
        if not scanner.clock.zoned:
            group = timeline.in_unix_time(group, scanner.zone, notes)
        group = timeline.once_each(timeline.in_order(group, notes), notes)
        if scanner.logger.hourly_head:
            group = [timeline.without_hourly_head(group[0], notes)]
        ordered.update(zip(numbers, group, strict=True))
    return ordered


def _shown_zone(scanner: Scanner) -> tuple[str, str]:
    """The zone and its name. Offsets that change with the seasons do not say whose zone they are."""
    offsets_min = scanner.clock.offsets_min
    if scanner.zone or not offsets_min:
        zone = scanner.zone or scanner.clock.zone or "UTC"
        return zone, zone
    zone = zones.zone_with_offsets(offsets_min)
    return zone, zone if zone.startswith("UTC") else "at the stated offsets"


def _filtered(home: Series, options: Reading, notes: list[str]) -> Series:
    """Without the readings that cannot be a home's use."""
    reading_filter = ReadingFilter()
    home = replace(home, values=reading_filter(home.time_ms, home.values))
    negative_share = reading_filter.counts["negative"] / len(home.values)
    is_half_a_day = home.time_ms[-1] - home.time_ms[0] > DAY_MS / 2
    if negative_share > (_MOSTLY if is_half_a_day else 0.99) and not options.positive:
        raise InputError(
            f"{negative_share:.0%} of its readings are negative. If the meter counts what the home takes as negative, "
            "give --positive export. If the home exports that much, give --positive import."
        )
    if np.isnan(home.values).all():
        raise InputError(" ".join(["it has no usable reading.", *reading_filter.notes()]))
    notes += reading_filter.notes()
    if negative_share > 0.01:
        notes.append("Solar power also lowers the readings that stay positive, so daytime estimates are less sure.")
    return home


def _home_columns(scanner: Scanner, series: dict[int, Series]) -> tuple[roles.Chosen, list[int]]:
    """The home's columns that hold readings, and the numbers of those that are blank throughout."""
    scanner.tally.check()
    chosen = roles.choose_home(scanner.columns(), scanner.options)
    for number in chosen:
        scanner.tally_of(number).check()
    blank = [number for number in chosen if np.isnan(series[number].values).all()]
    if all(number in blank or column.is_offset for number, column in chosen.items()):
        raise InputError(f"it has no readings: every cell of {next(iter(chosen.values())).heading[:60]!r} is blank.")
    return {number: column for number, column in chosen.items() if number not in blank}, blank


def _check_other_columns(scanner: Scanner, chosen: roles.Chosen, meter: Series) -> None:
    """Where the meter often takes nothing, a column that was taken for an appliance may be the export or generation."""
    unnamed = [number for number, column in enumerate(scanner.columns()) if suspects.could_have_role(column)]
    unnamed = [number for number in unnamed if number not in chosen]
    has_generation = any(column.role == "generation" for column in chosen.values())
    has_export = any(column.role == "export" for column in chosen.values())
    if unnamed and not (has_export and has_generation) and suspects.takes_nothing_often(meter):
        again = Scanner(scanner.cells, scanner.options, appliances=True)
        series = {number: s for number, s in again.read_all().items() if number in unnamed and len(s.time_ms)}
        suspects.refuse_unnamed_roles(meter, _in_time_order(series, again, []).values(), has_generation)


def _read(scanner: Scanner, max_period_s: float, with_appliances: bool) -> Readings:
    series = scanner.read_all()
    options, columns = scanner.options, scanner.columns()
    chosen, blank = _home_columns(scanner, series)
    plug_numbers = [n for n in series if with_appliances and columns[n].is_appliance and n not in [*chosen, *blank]]
    series = {n: replace(series[n], column=chosen.get(n, columns[n])) for n in [*chosen, *plug_numbers]}
    notes = scanner.tally.notes() + table_notes(scanner)
    for number in chosen:
        notes += scanner.tally_of(number).notes()

    # A table that is too coarse is told so before anything else is asked of it.
    steps_s = timeline.steps_s(series[next(iter(chosen))].time_ms)
    timeline.check_period(round(np.quantile(steps_s, 0.25)), max_period_s)
    series = _in_time_order(series, scanner, notes)
    parts = [series.pop(number) for number in chosen]
    home_power = HomePower(parts, options, max_period_s, notes)
    if not options.column:
        _check_other_columns(scanner, chosen, home_power.meter(parts))
    home = home_power(parts)
    home_power.check(home, options)
    notes += home_power.balance.notes()
    home = _filtered(home, options, notes)

    appliances, reasons = plugs.appliances_of(scanner, series, home, home_power.timing, notes)
    used = [number for number, sign in zip(chosen, home_power.balance.signs(), strict=True) if sign]
    used += [number for number in plug_numbers if number not in reasons]
    notes += unused_notes(columns, used, reasons | dict.fromkeys(blank, "no reading"))
    period_s, hold_s = home_power.timing
    zone, zone_name = _shown_zone(scanner)
    return Readings(
        time_ms=home.time_ms,
        watts=home.values,
        period_s=period_s,
        finest_s=max(period_s, home_power.finest_s),
        hold_s=hold_s,
        zone=zone,
        zone_name=zone_name,
        understood=home_power.understood(scanner),
        notes=list(dict.fromkeys(notes)),
        appliances=appliances,
    )


def read_meter(
    source: Path | pd.DataFrame | pd.Series, options: Reading, max_period_s: float, appliances: bool = False
) -> Readings:
    """The home's power and, with `appliances`, that of every other column of power."""
    with naming(source):
        timeline.check_hold(options.hold_s)
        cells = open_cells(source, zones.stated_zone("", options.timezone))
        return _read(Scanner(cells, options, appliances), max_period_s, appliances)
