"""`nilm stream`: estimates as the readings arrive, in constant memory."""

import logging
from collections.abc import Iterable, Iterator
from datetime import UTC
from itertools import chain, pairwise
from typing import Any
from zoneinfo import ZoneInfo

import jax
import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.holding import Bridge, Holder, Screen
from data_pipeline.meters import power
from data_pipeline.meters.columns import Series
from data_pipeline.meters.live import Lines, Point
from data_pipeline.meters.options import Reading
from data_pipeline.meters.readings import check_hold, check_period, naming
from data_pipeline.resample import Channel
from experiments.config import Stream
from experiments.engine.members import take
from experiments.homes.meter import Columns, columns, left_out, one_variant, only
from experiments.inference import shipped
from experiments.inference.model import Model

# The period and the unit are judged on this many readings.
FIRST_READINGS = 6
log = logging.getLogger("nilmjax")


class Follower:
    """One segment at a time, through the same windows as a whole recording takes, so the estimates are the same."""

    def __init__(self, model: Model) -> None:
        self._model, self._geometry = model, model.task.geometry
        self._seeds = jax.device_put([model.own(member) for member in range(len(model.members))])
        self._period_ms = round(model.task.scaling.period_s * 1000)
        self._bridge = Bridge(model.task.scaling.period_s)
        self._restart(0)

    def _restart(self, first_bin: int) -> None:
        """Samples are counted from the segment's first. The arrays hold those from `_dropped` on."""
        self._first_bin, self._dropped, self._done = first_bin, 0, 0
        self._watts, self._measured = np.zeros(0, np.float32), np.zeros(0, bool)

    @property
    def _seen(self) -> int:
        return self._dropped + len(self._watts)

    def _until(self, stop: int) -> Iterator[Columns]:
        before, span = self._geometry.before, self._geometry.span
        while self._done < stop:
            start = self._done - self._done % span
            window_w = self._watts.take(np.arange(self._geometry.length) + start - before - self._dropped, mode="clip")
            rows = np.arange(self._done, min(stop, start + span))
            outputs = [jax.device_get(self._model.forward.outputs(*own, window_w[None])) for own in self._seeds]
            seeds = [take(found, (0, rows - start)) for found in outputs]
            time_ms = (self._first_bin + rows) * self._period_ms
            kept = rows - self._dropped
            yield from only(self._measured[kept], columns(self._model, time_ms, self._watts[kept], seeds))
            self._done = rows[-1] + 1
        spent = max(self._done - self._done % span - before - self._dropped, 0)
        self._watts, self._measured, self._dropped = self._watts[spent:], self._measured[spent:], self._dropped + spent

    def feed(self, found: Channel) -> Iterator[Columns]:
        found, measured = self._bridge(found)
        edges = np.r_[0, np.flatnonzero(np.diff(found.bins) != 1) + 1, len(found.bins)]
        for first, stop in pairwise(edges if len(found.bins) else []):
            if found.bins[first] != self._first_bin + self._seen:
                yield from self.finish()
                self._restart(found.bins[first])
            self._watts = np.r_[self._watts, found.watts[first:stop]]
            self._measured = np.r_[self._measured, measured[first:stop]]
            yield from self._until(self._seen - self._model.task.delay)

    def finish(self) -> Iterator[Columns]:
        return self._until(self._seen)


def _points(lines: Lines, texts: Iterable[str]) -> Iterator[list[Point]]:
    """The readings of each text, and at least the first few together."""
    number, points, enough = 0, [], FIRST_READINGS
    for text in texts:
        for line in text.splitlines():
            number += 1
            try:
                points += lines.admit(point) if line.strip() and (point := lines.parse(line)) else []
            except ValueError:
                log.warning("Line %d is no reading, and is passed over: %r", number, line[:60])
        if len(points) >= enough:
            yield points
            points, enough = [], 1
    yield from filter(None, [points + lines.rest()])


def _model(config: Stream, lines: Lines, first: list[Point]) -> Model:
    time_ms, watts = (np.array(values[:FIRST_READINGS]) for values in zip(*first, strict=True))
    notes: list[str] = []
    with naming("The stream"):
        period_s = round(float(np.quantile(power.steps_s(time_ms), 0.25 if config.hold_s else 0.5)))
        if lines.unit not in ("W", "kW"):
            power.unit_of([Series("", time_ms, watts, None)], Reading(), notes)
        if lines.unit not in (None, "W", "kW"):
            raise InputError(f"it is in {lines.unit}. Power is needed, in W or kW.")
        model = one_variant(shipped.open_model(config.model, period_s, causal=shipped.is_library(config.model)))
        check_period(period_s, max(shipped.SLOW_S, model.task.scaling.period_s))
    notes += [power.ZONELESS] * (lines.zoneless and not config.timezone)
    grid_s = model.task.scaling.period_s
    for note in [*notes, f"Estimating every {grid_s:g} s, up to {(model.task.delay + 1) * grid_s:g} s behind."]:
        log.info(note)
    return model


def _screened(screen: Screen, time_ms: np.ndarray, watts: np.ndarray) -> np.ndarray:
    """A stream may never end, so each count of readings left out is told whenever it doubles."""
    before, kept_w = screen.counts, screen(time_ms, watts)
    doubled = {fault: n for fault, n in screen.counts.items() if n.bit_length() > before[fault].bit_length()}
    for note in left_out(doubled):
        log.warning("So far, %s", note)
    return kept_w


def _estimates(config: Stream, texts: Iterable[str]) -> Iterator[Columns]:
    check_hold(config.hold_s)
    zone = power.zone_of("", Reading(timezone=config.timezone))
    lines = Lines(config.unit, ZoneInfo(zone) if zone else UTC)
    pieces = _points(lines, texts)
    if (first := next(pieces, None)) is None:
        raise InputError("The stream held no reading. Write lines such as 2015-01-08T15:00:00Z,557.3")
    model = _model(config, lines, first)
    follower, holder, screen = Follower(model), Holder(model.task.scaling.period_s, config.hold_s), Screen()
    nothing, last_ms = (np.zeros(0, np.int64), np.zeros(0, np.float32)), first[0][0] - 1
    for points in chain([first], pieces):
        time_ms, watts = np.array([time for time, _ in points]), np.array([value for _, value in points], np.float32)
        resets = np.flatnonzero(np.diff(time_ms, prepend=last_ms) <= 0)
        for number, part in enumerate(map(slice, np.r_[0, resets], np.r_[resets, len(points)])):
            if number:
                log.warning("The clock was set back, so estimates start afresh.")
                yield from follower.feed(holder.feed(*nothing, last=True))
                holder = Holder(model.task.scaling.period_s, config.hold_s)
            yield from follower.feed(holder.feed(time_ms[part], _screened(screen, time_ms[part], watts[part])))
        last_ms = time_ms[-1]
    yield from follower.feed(holder.feed(*nothing, last=True))
    yield from follower.finish()


def stream(config: Stream, lines: Iterable[str]) -> Iterator[dict[str, Any]]:
    """One dict per estimate. Each of `lines` is one reading or, which is faster, all the lines that have arrived."""
    for block in _estimates(config, lines):
        time_ms = block.pop("timestamp")
        times = np.datetime_as_string(time_ms.astype("datetime64[ms]"), "ms" if (time_ms % 1000).any() else "s", "UTC")
        values = np.array(list(block.values()), np.float64).round(3).T.tolist()
        for time, row in zip(times.tolist(), values, strict=True):
            yield {"timestamp": time} | dict(zip(block, row, strict=True))
