"""Keeps a stream's times rising, although readings may come late, come twice, or come from a clock that jumps."""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from data_pipeline.hold import MAX_SILENCE_S
from data_pipeline.meters import zones
from data_pipeline.meters.series import Series
from data_pipeline.recording import DAY_MS

_SILENCE_MS = MAX_SILENCE_S * 1000
_YEAR_MS = 365 * DAY_MS
_REMEMBERED_STRETCHES = 100


class _Point(NamedTuple):
    time_ms: int
    value: float


@dataclass
class _Stretch:
    """The times of the first and the last of some readings that have no jump of a day or more between them."""

    first_ms: int
    last_ms: int


class Sequencer:
    """Passes on the readings of one series in time order, and drops those that are late.

    A reading is late if the stream has been through its time before, or has passed it by less than a day. After any
    other jump of the clock, the reading is held back until the next one confirms it. A confirmed jump backwards means
    that the clock was wrong and has been set, so the times that are returned go back too.

    Args:
        zone: The zone of wall-clock times, or None if the times are Unix times already.
    """

    def __init__(self, zone: str | None) -> None:
        self.late_count = 0
        self.first_late_ms = 0
        self._zone = zone
        self._last_ms: float = -math.inf
        self._unconfirmed: _Point | None = None
        self._stretches: deque[_Stretch] = deque(maxlen=_REMEMBERED_STRETCHES)

    def __call__(self, series: Series, last: bool = False) -> Series:
        """Take the next readings, and return those that are now certain, in Unix time. With `last`, no more follow."""
        earlier_ms = later_ms = series.time_ms
        if self._zone and len(series.time_ms):
            earlier_ms, later_ms = zones.possible_unix_times(series.time_ms, self._zone)
        points: list[_Point] = []
        for earlier, later, value in zip(earlier_ms.tolist(), later_ms.tolist(), series.values.tolist(), strict=True):
            # In the hour that is repeated in autumn, the earlier time is meant until the stream has passed it.
            has_passed = earlier < self._last_ms - _SILENCE_MS
            points += self._admit(_Point(later if has_passed else earlier, value))

        # Nothing will confirm the stream's very last reading, so any plausible jump forwards is believed.
        if last and self._unconfirmed:
            if 0 < self._unconfirmed.time_ms - self._last_ms < _YEAR_MS:
                points.append(self._unconfirmed)
            else:
                self._drop(self._unconfirmed)
        time_ms = np.array([point.time_ms for point in points], np.int64)
        return Series(series.column, time_ms, np.array([point.value for point in points]))

    def _drop(self, point: _Point) -> None:
        if self.late_count == 0:
            self.first_late_ms = point.time_ms
        self.late_count += 1

    def _accept(self, point: _Point) -> _Point:
        if 0 < point.time_ms - self._last_ms < DAY_MS:
            self._stretches[-1].last_ms = point.time_ms
        else:
            self._stretches.append(_Stretch(point.time_ms, point.time_ms))
        self._last_ms = point.time_ms
        return point

    def _was_passed(self, time_ms: int) -> bool:
        """Return whether the stream has been through this time, which is no later than its latest one."""
        if time_ms > self._last_ms - DAY_MS:
            return True
        return any(stretch.first_ms - DAY_MS < time_ms <= stretch.last_ms for stretch in self._stretches)

    def _admit(self, point: _Point) -> list[_Point]:
        """Take one reading, and return those that it makes certain: none, itself, or the one before it too."""
        step_ms = point.time_ms - self._last_ms
        if step_ms <= 0 and self._was_passed(point.time_ms):
            self._drop(point)
            return []

        is_first = step_ms == math.inf
        follows_on = is_first or 0 < step_ms < _SILENCE_MS
        jumped = self._unconfirmed
        self._unconfirmed = None
        if jumped:
            follows_jump = 0 < point.time_ms - jumped.time_ms < _YEAR_MS
            jumped_same_way = step_ms < 0 or jumped.time_ms > self._last_ms
            if not follows_on and follows_jump and jumped_same_way:
                return [self._accept(jumped), *self._admit(point)]
            self._drop(jumped)
        if follows_on:
            return [self._accept(point)]
        self._unconfirmed = point
        return []
