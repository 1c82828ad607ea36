"""A user's table to the whole home's power, with a record of how it was understood."""

import csv
import lzma
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from data_pipeline.errors import InputError
from data_pipeline.meters import columns, loggers, power
from data_pipeline.meters.cells import Cells, open_cells
from data_pipeline.meters.columns import Series
from data_pipeline.meters.options import Reading
from data_pipeline.meters.power import counted
from data_pipeline.resample import MAX_SILENCE_S

DEFAULT_HOLD_S = 600.0
MAX_HOLD_S = 86_400
_HOUR_MS = 3_600_000
_DAMAGE = (
    pa.ArrowException,
    EOFError,
    csv.Error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zlib.error,
    OSError,
    OverflowError,
)


@dataclass(frozen=True)
class Readings:
    """Watts in time order, NaN where the logger had none. `hold_s` is set for change-only logging.

    `finest_s` is the shortest period that the readings can fill: their own, unless the meter counts in coarse steps.
    """

    time_ms: np.ndarray
    watts: np.ndarray
    period_s: float
    finest_s: float
    hold_s: float | None
    zone: str | None = None
    understood: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Errors inside say what is wrong with "it". This puts the file's name in front."""
    name = source if isinstance(source, Path | str) else "The table"
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except _DAMAGE as error:
        raise InputError(f"{name}: it cannot be read as a table ({str(error)[:120]!r}).") from None


def check_hold(hold_s: float | None) -> None:
    if hold_s is not None and not 0 < hold_s <= MAX_HOLD_S:
        raise InputError(f"--hold-s must lie above 0, and at most {MAX_HOLD_S:,} seconds.")


def with_logger(cells: Cells, options: Reading) -> tuple[loggers.Logger, Reading]:
    """The table's logger, and the flags with what that logger implies where they are silent."""
    check_hold(options.hold_s)
    logger = loggers.recognise(cells.headings)
    given = {name: value for name, value in vars(options).items() if value and name in vars(logger.implies)}
    return logger, replace(logger.implies, **given)


def skipped_notes(cells: Cells) -> list[str]:
    cut = [line for line in cells.skipped if line.lower().startswith(loggers.CUT_OFF)]
    others = [line for line in cells.skipped if line not in cut]
    count = sum(cells.skipped[line] for line in others)
    notes = [note + f" The first is {others[0]!r}." for note in counted(count, "line{s} held no reading.")]
    return notes + [f"The logger cut this export short ({line!r}). Export the rest as another file." for line in cut]


def check_period(period_s: float, max_period_s: float) -> None:
    if period_s > max_period_s:
        raise InputError(
            f"it has a reading every {period_s:g} s, which is too coarse to tell appliances apart. "
            f"One every {max_period_s:g} s or faster is needed."
        )


def _without_hourly_head(series: Series, notes: list[str]) -> Series:
    hourly = (series.time_ms[:-1] % _HOUR_MS == 0) & (np.diff(series.time_ms) > 2 * DEFAULT_HOLD_S * 1000)
    count = int(np.argmin(np.r_[hourly, False]))
    if count == len(hourly):
        return series
    notes += counted(count, "hourly row{s} before the raw readings {was} too coarse to use, and left out.")
    return replace(series, time_ms=series.time_ms[count:], values=series.values[count:])


def _timing(series: Series, options: Reading) -> tuple[float, float | None]:
    """The period and the hold. A logger that writes on change repeats no value, and skips many of its steps."""
    steps_s = power.steps_s(series.time_ms)
    uneven = (steps_s > 1.5 * np.median(steps_s)).mean() > 0.05
    on_change = options.hold_s or (uneven and len(steps_s) > 20 and (series.values[1:] != series.values[:-1]).all())
    period_s = max(round(float(np.quantile(steps_s, 0.25 if on_change else 0.5))), 1)
    return float(period_s), (options.hold_s or DEFAULT_HOLD_S) if on_change else None


def _home_columns(logger: loggers.Logger, options: Reading, names: Sequence[str]) -> list[int]:
    own = loggers.matching(logger.mains, names) + loggers.matching(logger.exported, names)
    return own if own and not options.column else columns.mains(names, options)


def _read(cells: Cells, options: Reading, max_period_s: float) -> Readings:
    logger, options = with_logger(cells, options)
    time = " + ".join(cells.headings[at] for at in columns.time_columns(cells, logger, options))
    zone = power.zone_of(time, options)
    parts, zoned = columns.read_series(cells, logger, options, lambda names: _home_columns(logger, options, names))
    if not (parts := [part for part in parts if not np.isnan(part.values).all()]):
        raise InputError("it has no readings: every cell of the home's column is blank.")
    notes = skipped_notes(cells)
    check_period(round(float(np.quantile(power.steps_s(parts[0].time_ms), 0.25))), max_period_s)
    if not zoned:
        notes += [power.ZONELESS] * (zone is None)
        parts = [power.in_utc(part, zone, notes) for part in parts]
    parts = [power.once_each(power.in_order(part, notes), notes) for part in parts]
    parts = [_without_hourly_head(part, notes) if logger.hourly_head else part for part in parts]
    period_s, hold_s = _timing(max(parts, key=lambda part: len(part.time_ms)), options)
    check_period(period_s, max_period_s)

    units = power.unit_of(parts, options, notes)
    energies = [part for part, unit in zip(parts, units, strict=True) if unit.endswith("h")]
    kind = power.energy_kind(energies, options) if energies else None
    longest_s = hold_s or MAX_SILENCE_S + period_s
    converted = [power.to_watts(p, unit, kind, longest_s) for p, unit in zip(parts, units, strict=True)]
    converted = [(part, step_wh) for part, step_wh in converted if len(part.values)] or converted
    step_wh = min((step_wh for _, step_wh in converted if step_wh), default=0)
    if (finest_s := round(step_wh * 3600 / power.MAX_STEP_W)) > max_period_s:
        raise InputError(
            f"the meter counts in steps of {step_wh:g} Wh, which is too coarse to tell appliances apart. "
            f"Steps of {power.MAX_STEP_W * max_period_s / 3600:g} Wh or less, or readings of power, are needed."
        )
    names = [part.name for part, _ in converted]
    signs = [-1 if not options.column and loggers.matching(logger.exported, [name]) else 1 for name in names]
    total = power.added([part for part, _ in converted], signs, longest_s)
    said = {None: "", "counter": ", a running counter", "interval": " per interval"}[kind]
    understood = {
        "Layout": logger.name,
        "Time column": time,
        "Readings": " ".join(f"{'+-'[sign < 0]} {name}" for sign, name in zip(signs, names, strict=True))[2:],
        "Unit": ("from each cell" if parts[0].in_cells else ", ".join(dict.fromkeys(units))) + said,
        "Time zone": "as each time states" if zoned else zone or "UTC",
        "Period": f"{period_s:g} s" + (f", on change, each reading held for up to {hold_s:g} s" if hold_s else ""),
    }
    watts = total.values.astype(np.float32, copy=False)
    notes = list(dict.fromkeys(notes))
    return Readings(total.time_ms, watts, period_s, max(period_s, finest_s), hold_s, zone, understood, notes)


def read_meter(source: Path | pd.DataFrame | pd.Series, options: Reading, max_period_s: float) -> Readings:
    with naming(source):
        return _read(open_cells(source), options, max_period_s)
