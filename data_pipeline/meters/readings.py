"""Reads a user's whole table into watts, with a record of how it was understood. `read_meter` is the entry point."""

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
from jaxtyping import Float, Int

from data_pipeline.errors import InputError
from data_pipeline.meters import ordering, plugs, roles, suspects, timeline, zones
from data_pipeline.meters.cells import open_cells
from data_pipeline.meters.home_power import HomePower, table_notes, unused_notes
from data_pipeline.meters.notes import quoted
from data_pipeline.meters.options import Reading
from data_pipeline.meters.scanner import Scanner
from data_pipeline.meters.series import Series
from data_pipeline.reading_filter import ReadingFilter
from data_pipeline.recording import DAY_MS

_DAMAGE = (pa.ArrowException, EOFError, csv.Error, lzma.LZMAError, zipfile.BadZipFile, zlib.error, OverflowError)
_MAX_CAUSE_LENGTH = 120
# No home exports for more than the first share of a day. A table of under half a day may be nearly all export.
_MAX_NEGATIVE_SHARE = 0.6
_MAX_NEGATIVE_SHARE_IF_SHORT = 0.99
# With more negative readings than this, the user is warned that solar power distorts the others too.
_SOLAR_NEGATIVE_SHARE = 0.01


@dataclass(frozen=True)
class Readings:
    """A home's use at the logger's own times, in order."""

    time_ms: Int[np.ndarray, "readings"]
    """The time of each reading, in milliseconds since the Unix epoch."""
    watts: Float[np.ndarray, "readings"]
    """The home's power. It is NaN where the logger had no usable reading."""
    period_s: float
    """The usual time between two readings."""
    finest_s: float
    """The shortest period that the readings can fill. It is their own, unless the meter counts in coarse steps."""
    hold_s: float | None
    """For a logger that writes only on change, the longest time for which a reading holds."""
    zone: str = "UTC"
    """The time zone in which to show times and to cut days."""
    zone_name: str = "UTC"
    """What to call that zone in a report."""
    understood: dict[str, str] = field(default_factory=dict)
    """How the table was read, topic by topic."""
    notes: list[str] = field(default_factory=list)
    """Sentences that say what was assumed or left out."""
    appliances: dict[str, Series] = field(default_factory=dict)
    """Each appliance's power in watts, by its name."""


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the file's name in front of any InputError inside, and turn a failure to read the file into one."""
    name = source if isinstance(source, Path | str) else "The table"
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except _DAMAGE as error:
        cause = quoted(str(error), _MAX_CAUSE_LENGTH)
        raise InputError(f"{name}: it is damaged, or not what its name says ({cause}).") from None
    except OSError as error:
        cause = error.strerror or str(error)[:_MAX_CAUSE_LENGTH]
        raise InputError(f"{name}: it cannot be read ({cause}).") from None


def _in_time_order(series: dict[int, Series], scanner: Scanner, notes: list[str]) -> dict[int, Series]:
    """Return the series in Unix time and sorted. `series` is emptied on the way, to free its memory."""
    # Series that share one array of times are treated together, so that they go on sharing it.
    groups: dict[int, list[int]] = {}
    for number in series:
        groups.setdefault(id(series[number].time_ms), []).append(number)
    ordered: dict[int, Series] = {}
    for numbers in groups.values():
        group = [series.pop(number) for number in numbers]
        if not scanner.time_parser.zoned:
            group = ordering.in_unix_time(group, scanner.zone, notes)
        group = ordering.in_order(group, notes)
        group = ordering.merge_repeated_times(group, notes)
        if scanner.logger.starts_hourly:
            group = [ordering.without_hourly_start(group[0], notes)]
        ordered.update(zip(numbers, group, strict=True))
    return ordered


def _display_zone(scanner: Scanner) -> tuple[str, str]:
    """Return the zone in which to show times, and what to call it."""
    offsets_min = scanner.time_parser.offsets_min
    if scanner.zone or not offsets_min:
        zone = scanner.zone or scanner.time_parser.zone or "UTC"
        return zone, zone
    zone = zones.zone_with_offsets(offsets_min)
    # Many zones have the same offsets in every season, so the one that was found is probably not the user's.
    return zone, zone if zone.startswith("UTC") else "at the stated offsets"


def _filtered(home: Series, options: Reading, notes: list[str]) -> Series:
    """Return the home's watts with NaN for those that cannot be its use, or refuse a table that has too many."""
    reading_filter = ReadingFilter()
    home = replace(home, values=reading_filter(home.time_ms, home.values))
    negative_share = reading_filter.counts["negative"] / len(home.values)
    is_short = home.time_ms[-1] - home.time_ms[0] <= DAY_MS / 2
    max_negative_share = _MAX_NEGATIVE_SHARE_IF_SHORT if is_short else _MAX_NEGATIVE_SHARE
    if negative_share > max_negative_share and not options.positive:
        raise InputError(
            f"{negative_share:.0%} of its readings are negative. If the meter counts what the home takes as negative, "
            "give --positive export. If the home exports that much, give --positive import."
        )
    if home.is_blank:
        raise InputError(" ".join(["it has no usable reading.", *reading_filter.notes()]))
    notes += reading_filter.notes()
    if negative_share > _SOLAR_NEGATIVE_SHARE:
        notes.append("Solar power also lowers the readings that stay positive, so daytime estimates are less sure.")
    return home


def _home_columns(scanner: Scanner, series: dict[int, Series]) -> tuple[roles.Columns, list[int]]:
    """Return the home's columns that hold readings, and the numbers of those that are blank throughout."""
    scanner.tally.check()
    chosen = roles.choose_home(scanner.columns(), scanner.options)
    for number in chosen:
        scanner.tally_of(number).check()
    blank = [number for number in chosen if series[number].is_blank]
    filled = {number: column for number, column in chosen.items() if number not in blank}
    if all(column.is_export_or_generation for column in filled.values()):
        meter = next(iter(chosen.values()))
        raise InputError(f"it has no readings: every cell of {quoted(meter.heading)} is blank.")
    return filled, blank


def _check_other_columns(scanner: Scanner, home_columns: roles.Columns, meter: Series) -> None:
    """Where the meter often imports nothing, check that no other column is really the export or the generation."""
    suspect_numbers = []
    for number, column in enumerate(scanner.columns()):
        if number not in home_columns and suspects.could_have_role(column):
            suspect_numbers.append(number)
    home_roles = {column.role for column in home_columns.values()}
    if not suspect_numbers or {"export", "generation"} <= home_roles or not suspects.is_often_idle(meter):
        return
    # The first pass may not have parsed these columns, so the table is read again.
    rescanner = Scanner(scanner.cells, scanner.options, appliances=True)
    suspect_series = {
        number: series
        for number, series in rescanner.read_all().items()
        if number in suspect_numbers and len(series.time_ms)
    }
    ordered = _in_time_order(suspect_series, rescanner, notes=[])
    suspects.refuse_unnamed_roles(meter, ordered.values(), has_generation="generation" in home_roles)


def _read(scanner: Scanner, max_period_s: float, with_appliances: bool) -> Readings:
    series = scanner.read_all()
    options = scanner.options
    columns = scanner.columns()

    # Keep the series of the home and of the appliances, each with its final description.
    home_columns, blank = _home_columns(scanner, series)
    plug_columns = {}
    for number in series:
        if with_appliances and columns[number].is_appliance and number not in home_columns and number not in blank:
            plug_columns[number] = columns[number]
    series = {
        number: replace(series[number], column=column) for number, column in (home_columns | plug_columns).items()
    }
    notes = scanner.tally.notes() + table_notes(scanner)
    for number in home_columns:
        notes += scanner.tally_of(number).notes()

    # A table that is too coarse is refused for that, before the user is asked to settle anything else about it.
    meter_number = next(iter(home_columns))
    steps_s = timeline.steps_s(series[meter_number].time_ms)
    timeline.check_period(timeline.short_step_s(steps_s), max_period_s)

    # Add up the home's watts. What is then left in `series` is the appliances.
    series = _in_time_order(series, scanner, notes)
    parts = [series.pop(number) for number in home_columns]
    home_power = HomePower(parts, options, max_period_s, notes)
    if not options.column:
        _check_other_columns(scanner, home_columns, home_power.meter(parts))
    home = home_power(parts)
    home_power.check(home, options)
    notes += home_power.balance.notes()
    home = _filtered(home, options, notes)
    appliances, unused_reasons = plugs.appliances_of(scanner, series, home, home_power.timing, notes)

    used = [number for number, sign in zip(home_columns, home_power.balance.signs(), strict=True) if sign]
    used += [number for number in plug_columns if number not in unused_reasons]
    notes += unused_notes(columns, used, unused_reasons | dict.fromkeys(blank, "no reading"))
    zone, zone_name = _display_zone(scanner)
    return Readings(
        time_ms=home.time_ms,
        watts=home.values,
        period_s=home_power.timing.period_s,
        finest_s=max(home_power.timing.period_s, home_power.finest_s),
        hold_s=home_power.timing.hold_s,
        zone=zone,
        zone_name=zone_name,
        understood=home_power.understood(scanner),
        notes=list(dict.fromkeys(notes)),
        appliances=appliances,
    )


def read_meter(
    source: Path | pd.DataFrame | pd.Series, options: Reading, max_period_s: float, appliances: bool = False
) -> Readings:
    """Read the home's power from a table.

    Args:
        source: A text or Parquet file, or a pandas object.
        options: What the user says about the table, where the table itself leaves it open.
        max_period_s: A table whose readings are further apart than this is refused.
        appliances: Whether to read every other column of power too, as an appliance.
    """
    with naming(source):
        timeline.check_hold(options.hold_s)
        cells = open_cells(source, zones.flagged_zone(options.timezone))
        return _read(Scanner(cells, options, appliances), max_period_s, appliances)
