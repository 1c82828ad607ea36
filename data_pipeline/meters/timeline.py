"""Series in the order of their rows to series in Unix time, and how often their readings come."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.hold import MAX_SILENCE_S
from data_pipeline.meters import zones
from data_pipeline.meters.notes import counted
from data_pipeline.meters.series import Series
from data_pipeline.meters.zones import HOUR_MS
from data_pipeline.recording import DAY_MS

DEFAULT_HOLD_S = 600.0
MAX_HOLD_S = 86_400
# A script that sleeps for a minute between polls writes every 61 s or so.
DRIFT = 1.2
SAMPLE = 1_000_000
_SAMPLED_STRETCHES = 30
_STRAY_MS = 365 * DAY_MS


class Timing(NamedTuple):
    """`hold_s` is set for a logger that writes only on change."""

    period_s: float
    hold_s: float | None

    @property
    def longest_step_s(self) -> float:
        """The longest step between two readings that is no gap."""
        return self.hold_s or MAX_SILENCE_S + self.period_s


def check_hold(hold_s: float | None) -> None:
    if hold_s is not None and not 0 < hold_s <= MAX_HOLD_S:
        raise InputError(f"--hold-s must lie above 0, and at most {MAX_HOLD_S:,} seconds.")


def check_period(period_s: float, max_period_s: float) -> None:
    if period_s > DRIFT * max_period_s:
        raise InputError(
            f"it has a reading every {period_s:g} s, which is too coarse to tell appliances apart. "
            f"One every {max_period_s:g} s or faster is needed."
        )


def steps_s(time_ms: np.ndarray) -> np.ndarray:
    """The steps between distinct times, from stretches spread over a long series."""
    stretches = np.array_split(time_ms, max(len(time_ms) // 10_000, 1))
    sampled = stretches[:: max(len(stretches) // _SAMPLED_STRETCHES, 1)]
    steps = np.concatenate([np.diff(np.sort(stretch, kind="stable")) for stretch in sampled])
    if not steps.any():
        raise InputError("it has readings at one time only. Export some hours at least.")
    return steps[steps > 0] / 1000


def is_regular(steps: np.ndarray) -> bool:
    median = np.median(steps)
    return bool((np.abs(steps - median) <= max(1, 0.2 * median)).mean() > 0.7)


def timing(series: Series, hold_s: float | None) -> Timing:
    """A logger that writes on change repeats no value, and skips many of its steps."""
    steps = steps_s(series.time_ms)
    period_s = np.median(steps)
    skips = (steps > 1.5 * period_s).mean() > 0.05
    if hold_s or (skips and len(steps) > 20 and (series.values[1:] != series.values[:-1]).all()):
        return Timing(float(max(round(np.quantile(steps, 0.25)), 1)), hold_s or DEFAULT_HOLD_S)
    if not is_regular(steps) and period_s < MAX_SILENCE_S:
        # Readings that come in bursts, 2 s and then 13 s apart, have no usual step.
        period_s = steps[steps < MAX_SILENCE_S].mean()
    return Timing(float(max(round(period_s), 1)), None)


def _direction(wall_ms: np.ndarray) -> int:
    return 1 if (wall_ms[1:] > wall_ms[:-1]).sum() >= (wall_ms[1:] < wall_ms[:-1]).sum() else -1


def _clocks_go_back(series: Series) -> bool:
    """Whether ordered rows go through an hour of the night twice, with other readings the second time."""
    series = series.rows(slice(None, None, _direction(series.time_ms)))
    wall_ms, values = series.time_ms, series.values
    back = np.flatnonzero(wall_ms[1:] < wall_ms[:-1])
    for at in back if len(back) < len(wall_ms) / 20 else ():
        if 0.8 * HOUR_MS < wall_ms[at] - wall_ms[at + 1] <= HOUR_MS and wall_ms[at + 1] // HOUR_MS % 24 < 4:
            earlier = np.searchsorted(wall_ms[: at + 1], wall_ms[at + 1])
            if not np.array_equal(values[earlier : earlier + 5], values[at + 1 : at + 6], equal_nan=True):
                return True
    return False


def _to_unix(wall_ms: np.ndarray, zone: str) -> tuple[np.ndarray, np.ndarray]:
    """Unix times, and which are known. In the hour that autumn repeats, only the order of rows tells which is meant."""
    time_ms, later_ms = zones.meanings(wall_ms, zone)
    known = np.ones(len(wall_ms), bool)
    twice = np.flatnonzero(time_ms != later_ms)[:: _direction(wall_ms)]
    for night in np.unique(wall_ms[twice] // DAY_MS):
        rows = twice[wall_ms[twice] // DAY_MS == night]
        back = np.flatnonzero(np.diff(wall_ms[rows]) < 0)
        if len(back) == 1:
            time_ms[rows[back[0] + 1 :]] = later_ms[rows[back[0] + 1 :]]
        else:
            known[rows] = False
    return time_ms, known


def _select(group: Sequence[Series], time_ms: np.ndarray, index: np.ndarray | None = None) -> list[Series]:
    if index is None:
        return [replace(series, time_ms=time_ms) for series in group]
    time_ms = time_ms[index]
    return [replace(series, time_ms=time_ms, values=series.values[index]) for series in group]


def in_unix_time(group: Sequence[Series], zone: str | None, notes: list[str]) -> list[Series]:
    """For series that share times which state no zone."""
    if zone is None:
        if _clocks_go_back(group[0]):
            raise InputError("its clock goes back an hour one night, so its times are local. Give --timezone.")
        return list(group)
    time_ms, known = _to_unix(group[0].time_ms, zone)
    notes += counted((~known).sum(), "reading{s} in the hour that autumn repeats could be either, and {was} left out.")
    return _select(group, time_ms, None if known.all() else known)


def in_order(group: Sequence[Series], notes: list[str]) -> list[Series]:
    """Series that share their times, sorted. A few rows more than a year from all others come from an unset clock."""
    time_ms = group[0].time_ms
    if (time_ms[1:] < time_ms[:-1]).any():
        group = _select(group, time_ms, np.argsort(time_ms, kind="stable"))
        time_ms = group[0].time_ms
    sizes = np.diff(np.r_[0, np.flatnonzero(np.diff(time_ms) > _STRAY_MS) + 1, len(time_ms)])
    stray = (sizes < 10) & (sizes < sizes.max() / 10)
    notes += counted(sizes[stray].sum(), "reading{s} {was} dated more than a year from the rest, and left out.")
    return _select(group, time_ms, np.repeat(~stray, sizes) if stray.any() else None)


def once_each(group: Sequence[Series], notes: list[str]) -> list[Series]:
    """Sorted series that share their times. Rows that share a time become their mean."""
    time_ms = group[0].time_ms
    repeats = time_ms[1:] == time_ms[:-1]
    if not repeats.any():
        return list(group)
    firsts = np.flatnonzero(np.r_[True, ~repeats])
    clashes = (repeats & (np.abs(np.diff(group[0].values)) > 0)).sum()
    if clashes > len(firsts) / 2 and np.median(steps_s(time_ms)) > 1:
        raise InputError(
            "many rows share each time and differ. Either the seconds were lost, so save times with seconds, "
            "or the rows are several meters', so name each row's in a column called series."
        )
    notes += counted(repeats.sum(), "row{s} repeated a time, and {was} merged.")
    time_ms, merged = time_ms[firsts], []
    for series in group:
        counts = np.add.reduceat(~np.isnan(series.values), firsts, dtype=series.values.dtype)
        with np.errstate(invalid="ignore"):
            means = np.add.reduceat(np.nan_to_num(series.values), firsts) / counts
        merged.append(replace(series, time_ms=time_ms, values=means))
    return merged


def without_hourly_head(series: Series, notes: list[str]) -> Series:
    hourly = (series.time_ms[:-1] % HOUR_MS == 0) & (np.diff(series.time_ms) > 2 * DEFAULT_HOLD_S * 1000)
    count = int(np.argmin(np.r_[hourly, False]))
    # An appliance may well be switched on the hour, and then left alone.
    if count in (0, len(hourly)) or (count == 1 and series.column.role == "appliance"):
        return series
    notes += counted(count, "hourly row{s} before the raw readings {was} too coarse to use, and left out.")
    return series.rows(slice(count, None))
