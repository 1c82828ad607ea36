"""Keeps a stream's times rising, though readings come late, again, or from a clock that jumps."""

import math
from collections import deque

import numpy as np

from data_pipeline.hold import MAX_SILENCE_S
from data_pipeline.meters import zones
from data_pipeline.meters.series import Series
from data_pipeline.recording import DAY_MS

_SILENCE_MS = MAX_SILENCE_S * 1000
_YEAR_MS = 365 * DAY_MS
_REMEMBERED_SPANS = 100

Point = tuple[int, float]


class Sequencer:
    """A jump of the clock counts once the next reading bears it out.

    A reading is late if the stream has been through its time before, or has passed it by less than a day. Further back
    than that, the clock was wrong and has been set, and the times that are returned go back too.
    """

    def __init__(self, zone: str | None) -> None:
        """`zone` is that of wall-clock times, and None for Unix times."""
        self.late = 0
        self.first_late_ms = 0
        self._zone = zone
        self._last_ms: float = -math.inf
        self._doubted: Point | None = None
        # The first and the last time of each stretch of readings, up to a jump of a day or more.
        self._spans: deque[list[int]] = deque(maxlen=_REMEMBERED_SPANS)

    def __call__(self, series: Series, last: bool = False) -> Series:
        """The readings that are now certain. With `last`, no more will come."""
        early_ms = late_ms = series.time_ms
        if self._zone and len(series.time_ms):
            early_ms, late_ms = zones.meanings(series.time_ms, self._zone)
        points: list[Point] = []
        for early, late, value in zip(early_ms.tolist(), late_ms.tolist(), series.values.tolist(), strict=True):
            # In the hour that autumn repeats, the earlier meaning holds until it has passed.
            points += self._admit((late if early < self._last_ms - _SILENCE_MS else early, value))
        if last and self._doubted and 0 < self._doubted[0] - self._last_ms < _YEAR_MS:
            points.append(self._doubted)
        elif last and self._doubted:
            self._drop(self._doubted)
        time_ms = np.array([time for time, _ in points], np.int64)
        return Series(series.column, time_ms, np.array([value for _, value in points]))

    def _drop(self, point: Point) -> None:
        self.first_late_ms = self.first_late_ms if self.late else point[0]
        self.late += 1

    def _accept(self, point: Point) -> Point:
        if 0 < point[0] - self._last_ms < DAY_MS:
            self._spans[-1][1] = point[0]
        else:
            self._spans.append([point[0], point[0]])
        self._last_ms = point[0]
        return point

    def _admit(self, point: Point) -> list[Point]:
        step_ms = point[0] - self._last_ms
        if step_ms <= 0 and (step_ms > -DAY_MS or any(first - DAY_MS < point[0] <= end for first, end in self._spans)):
            self._drop(point)
            return []
        doubted, self._doubted = self._doubted, None
        if 0 < step_ms < _SILENCE_MS or step_ms == math.inf:
            if doubted:
                self._drop(doubted)
            return [self._accept(point)]
        if doubted and 0 < point[0] - doubted[0] < _YEAR_MS and (step_ms < 0 or doubted[0] > self._last_ms):
            return [self._accept(doubted), *self._admit(point)]
        if doubted:
            self._drop(doubted)
        self._doubted = point
        return []
