"""Brings series from the order of their rows into Unix time, sorted and with one reading at each time.

Most functions here take a *group* of series that share one array of times, and keep it shared. Each appends to `notes`
a sentence on any readings that it leaves out or merges.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Int

from data_pipeline.errors import InputError
from data_pipeline.meters import zones
from data_pipeline.meters.notes import counted
from data_pipeline.meters.series import Series
from data_pipeline.meters.timeline import DEFAULT_HOLD_S, steps_s
from data_pipeline.meters.zones import HOUR_MS
from data_pipeline.recording import DAY_MS

# Rows count as ordered if their times go back less often than once in this many rows.
_MIN_ROWS_PER_FALL = 20
# When summer time ends, a wall clock goes back by an hour less one step, to an hour of the day before this one.
_MIN_CLOCK_CHANGE_MS = 0.8 * HOUR_MS
_LATEST_CLOCK_CHANGE_HOUR = 4
# If this many readings are the same the second time, then rows were repeated and no clock was changed.
_COMPARED_READINGS = 5
# A few rows this far from all the others come from a clock that had not been set.
_STRAY_MS = 365 * DAY_MS
_MAX_STRAY_READINGS = 10
_MIN_READINGS_PER_STRAY = 10


def _direction(time_ms: Int[np.ndarray, "readings"]) -> int:
    """Return 1 if the rows mostly run from old to new, and -1 if they mostly run from new to old."""
    rises = (time_ms[1:] > time_ms[:-1]).sum()
    falls = (time_ms[1:] < time_ms[:-1]).sum()
    return 1 if rises >= falls else -1


def _clocks_go_back(series: Series) -> bool:
    """Return whether ordered rows go through an hour of the night twice, with other readings the second time."""
    oldest_first = series.rows(slice(None, None, _direction(series.time_ms)))
    wall_ms, values = oldest_first.time_ms, oldest_first.values
    rows_after_fall = np.flatnonzero(wall_ms[1:] < wall_ms[:-1]) + 1
    if len(rows_after_fall) * _MIN_ROWS_PER_FALL >= len(wall_ms):
        return False
    for row in rows_after_fall:
        fall_ms = wall_ms[row - 1] - wall_ms[row]
        hour_of_day = wall_ms[row] // HOUR_MS % 24
        if _MIN_CLOCK_CHANGE_MS < fall_ms <= HOUR_MS and hour_of_day < _LATEST_CLOCK_CHANGE_HOUR:
            earlier_row = np.searchsorted(wall_ms[:row], wall_ms[row])
            first_pass = values[earlier_row : earlier_row + _COMPARED_READINGS]
            second_pass = values[row : row + _COMPARED_READINGS]
            if not np.array_equal(first_pass, second_pass, equal_nan=True):
                return True
    return False


def _to_unix(
    wall_ms: Int[np.ndarray, "readings"], zone: str
) -> tuple[Int[np.ndarray, "readings"], Bool[np.ndarray, "readings"]]:
    """Return the Unix times of wall-clock times, and which of them are certain.

    In the hour that is repeated in autumn, only the order of the rows tells the first pass from the second.
    """
    time_ms, later_ms = zones.possible_unix_times(wall_ms, zone)
    is_certain = np.ones(len(wall_ms), bool)
    ambiguous_rows = np.flatnonzero(time_ms != later_ms)[:: _direction(wall_ms)]
    nights = wall_ms[ambiguous_rows] // DAY_MS
    for night in np.unique(nights):
        rows = ambiguous_rows[nights == night]
        falls = np.flatnonzero(np.diff(wall_ms[rows]) < 0)
        if len(falls) == 1:
            second_pass = rows[falls[0] + 1 :]
            time_ms[second_pass] = later_ms[second_pass]
        else:
            is_certain[rows] = False
    return time_ms, is_certain


def _select_rows(group: Sequence[Series], index: np.ndarray) -> list[Series]:
    time_ms = group[0].time_ms[index]
    return [replace(series, time_ms=time_ms, values=series.values[index]) for series in group]


def in_unix_time(group: Sequence[Series], zone: str | None, notes: list[str]) -> list[Series]:
    """Convert wall-clock times in `zone` to Unix times. Without a zone they are taken as UTC, unless they cannot be."""
    if zone is None:
        if _clocks_go_back(group[0]):
            raise InputError("its clock goes back an hour one night, so its times are local. Give --timezone.")
        return list(group)
    time_ms, is_certain = _to_unix(group[0].time_ms, zone)
    converted = [replace(series, time_ms=time_ms) for series in group]
    if is_certain.all():
        return converted
    template = "reading{s} in the hour that autumn repeats could be either, and {was} left out."
    notes += counted((~is_certain).sum(), template)
    return _select_rows(converted, is_certain)


def in_order(group: Sequence[Series], notes: list[str]) -> list[Series]:
    """Sort the readings by time, and leave out any few that are more than a year from all the others."""
    if (group[0].time_ms[1:] < group[0].time_ms[:-1]).any():
        group = _select_rows(group, np.argsort(group[0].time_ms, kind="stable"))
    time_ms = group[0].time_ms
    cluster_starts = np.flatnonzero(np.diff(time_ms) > _STRAY_MS) + 1
    cluster_sizes = np.diff(np.r_[0, cluster_starts, len(time_ms)])
    is_outnumbered = cluster_sizes * _MIN_READINGS_PER_STRAY < cluster_sizes.max()
    is_stray = is_outnumbered & (cluster_sizes < _MAX_STRAY_READINGS)
    if not is_stray.any():
        return list(group)
    template = "reading{s} {was} dated more than a year from the rest, and left out."
    notes += counted(cluster_sizes[is_stray].sum(), template)
    return _select_rows(group, np.repeat(~is_stray, cluster_sizes))


def merge_repeated_times(group: Sequence[Series], notes: list[str]) -> list[Series]:
    """Replace the readings that share a time by their mean. The times must be sorted."""
    time_ms = group[0].time_ms
    repeats_time = time_ms[1:] == time_ms[:-1]
    if not repeats_time.any():
        return list(group)
    first_rows = np.flatnonzero(np.r_[True, ~repeats_time])
    changes_value = np.abs(np.diff(group[0].values)) > 0
    conflict_count = (repeats_time & changes_value).sum()
    # A logger that is faster than its clock's whole seconds has such conflicts for a good reason.
    if conflict_count > len(first_rows) / 2 and np.median(steps_s(time_ms)) > 1:
        raise InputError(
            "many rows share each time and differ. Either the seconds were lost, so save times with seconds, "
            "or the rows are several meters', so name each row's in a column called series."
        )
    notes += counted(repeats_time.sum(), "row{s} repeated a time, and {was} merged.")

    merged_ms = time_ms[first_rows]
    merged = []
    for series in group:
        known_counts = np.add.reduceat(~np.isnan(series.values), first_rows, dtype=series.values.dtype)
        with np.errstate(invalid="ignore"):
            means = np.add.reduceat(np.nan_to_num(series.values), first_rows) / known_counts
        merged.append(replace(series, time_ms=merged_ms, values=means))
    return merged


def without_hourly_start(series: Series, notes: list[str]) -> Series:
    """Leave out the hourly means with which some exports begin, before their raw readings."""
    is_on_the_hour = series.time_ms[:-1] % HOUR_MS == 0
    is_before_silence = np.diff(series.time_ms) > 2 * DEFAULT_HOLD_S * 1000
    is_hourly = is_on_the_hour & is_before_silence
    if is_hourly.all():
        return series
    hourly_count = int(np.argmin(is_hourly))
    # An appliance may well be switched on the hour, and then be left alone.
    if hourly_count == 0 or (hourly_count == 1 and series.column.role == "appliance"):
        return series
    notes += counted(hourly_count, "hourly row{s} before the raw readings {was} too coarse to use, and left out.")
    return series.rows(slice(hourly_count, None))
