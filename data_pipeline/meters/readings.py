"""The one path from a user's table to watts, with a record of how it was understood."""

import csv
import lzma
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from data_pipeline.errors import InputError
from data_pipeline.meters import notes as faults
from data_pipeline.meters import plugs, power, roles, timeline, zones
from data_pipeline.meters.balance import Balance, on_shared_times
from data_pipeline.meters.cells import open_cells
from data_pipeline.meters.headings import ROW_NUMBERS, Column
from data_pipeline.meters.options import Reading
from data_pipeline.meters.scanner import Scanner
from data_pipeline.meters.series import Series
from data_pipeline.meters.timeline import Timing
from data_pipeline.reading_filter import ReadingFilter
from data_pipeline.recording import DAY_MS

_DAMAGE = (pa.ArrowException, EOFError, csv.Error, lzma.LZMAError, zipfile.BadZipFile, zlib.error, OverflowError)
# A meter that counts energy in steps may count none in a short interval. That is no outage, which 0 W stands for.
_NOTHING_COUNTED_W = 1e-3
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

    def __call__(self, parts: Sequence[Series]) -> Series:
        longest_s = self.timing.longest_step_s
        converted = [way.to_watts(part, longest_s) for way, part in zip(self.conversions, parts, strict=True)]
        time_ms, watts = on_shared_times(converted, longest_s)
        use_w = self.balance(watts).astype(np.float32, copy=False)
        if self.conversions[0].unit.quantity == "energy":
            use_w = np.where(use_w == 0, np.float32(_NOTHING_COUNTED_W), use_w)
        return Series(parts[0].column, time_ms, use_w)

    def check(self, home: Series, options: Reading) -> None:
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


def counting(chosen: Sequence[int], home_power: HomePower) -> list[int]:
    return [number for number, sign in zip(chosen, home_power.balance.signs(), strict=True) if sign]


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


def _appliances(
    scanner: Scanner, series: dict[int, Series], home: Series, timing: Timing, notes: list[str]
) -> tuple[dict[str, Series], dict[int, str]]:
    """Each appliance's watts by its name, and for each column that gives none, what it holds."""
    appliances: dict[str, Series] = {}
    reasons = {}
    # Where an appliance has a column of power and one of energy, the power is used.
    for number in sorted(series, key=lambda number: series[number].column.quantity == "energy"):
        plug = series[number]
        name = plugs.appliance_name(plug.column, scanner.is_long)
        is_energy = plug.column.quantity == "energy"
        if is_energy and any(other.column.name == plug.column.name for other in appliances.values()):
            reasons[number] = "the energy of an appliance that has its power"
            continue
        if name in appliances:
            raise InputError(f"more than one column stands for {name}. Rename or remove one.")
        scanner.tally_of(number).check(tolerated=[faults.PLACEHOLDER])
        try:
            appliances[name] = plugs.plug_watts(plug, home, timing, scanner.options, notes)
        except plugs.Unusable as reason:
            reasons[number] = str(reason)
            continue
        notes += scanner.tally_of(number).notes()
        if name.endswith("plug") and "plug" not in plug.column.heading.lower():
            notes.append(f"{plug.column.heading[:60]!r} is called {name}, as its own name means something else here.")
    return appliances, reasons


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


def _read(scanner: Scanner, max_period_s: float, with_appliances: bool) -> Readings:
    series, options = scanner.read_all(), scanner.options
    scanner.tally.check()
    columns = scanner.columns()
    chosen = roles.choose_home(columns, options)
    for number in chosen:
        scanner.tally_of(number).check()
    empty = [number for number in chosen if np.isnan(series[number].values).all()]
    if all(number in empty or chosen[number].is_offset for number in chosen):
        raise InputError(f"it has no readings: every cell of {next(iter(chosen.values())).heading[:60]!r} is blank.")
    chosen = {number: column for number, column in chosen.items() if number not in empty}
    others = [n for n in series if n not in chosen and columns[n].is_appliance]
    others = [number for number in others if with_appliances and number not in empty]
    series = {n: replace(series[n], column=chosen.get(n, columns[n])) for n in [*chosen, *others]}

    notes = scanner.tally.notes() + table_notes(scanner)
    notes += [note for number in chosen for note in scanner.tally_of(number).notes()]
    # A table that is too coarse is told so before anything else is asked of it.
    timeline.check_period(round(np.quantile(timeline.steps_s(series[next(iter(chosen))].time_ms), 0.25)), max_period_s)
    series = _in_time_order(series, scanner, notes)
    parts = [series.pop(number) for number in chosen]
    home_power = HomePower(parts, options, max_period_s, notes)
    home = home_power(parts)
    home_power.check(home, options)
    home = _filtered(home, options, notes)

    appliances, reasons = _appliances(scanner, series, home, home_power.timing, notes)
    used = counting(list(chosen), home_power) + [number for number in others if number not in reasons]
    notes += unused_notes(columns, used, reasons | dict.fromkeys(empty, "no reading"))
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
