"""`nilm stream`: estimates as the readings arrive, in constant memory."""

import logging
from collections.abc import Iterable, Iterator
from datetime import UTC
from itertools import chain
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.meters import power
from data_pipeline.meters.columns import Series
from data_pipeline.meters.live import Lines, Point
from data_pipeline.meters.options import Reading
from data_pipeline.meters.readings import check_hold, check_period, naming
from data_pipeline.reading_filter import ReadingFilter
from data_pipeline.resample import ZeroOrderHold
from experiments.config import Stream
from experiments.homes.meter import Columns, one_variant
from experiments.homes.stream_predictor import StreamPredictor
from experiments.inference import shipped
from experiments.inference.model import Model

# The period and the unit are judged on this many readings.
FIRST_READINGS = 6
log = logging.getLogger("nilmjax")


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


def _filtered(reading_filter: ReadingFilter, time_ms: np.ndarray, watts: np.ndarray) -> np.ndarray:
    """A stream may never end, so each count of readings left out is told whenever it doubles."""
    before = dict(reading_filter.counts)
    kept_w = reading_filter(time_ms, watts)
    doubled = [fault for fault, n in reading_filter.counts.items() if n.bit_length() > before[fault].bit_length()]
    for note in reading_filter.notes(doubled):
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
    predictor, reading_filter = StreamPredictor(model), ReadingFilter()
    hold = ZeroOrderHold(model.task.scaling.period_s, config.hold_s)
    nothing, last_ms = (np.zeros(0, np.int64), np.zeros(0, np.float32)), first[0][0] - 1
    for points in chain([first], pieces):
        time_ms, watts = np.array([time for time, _ in points]), np.array([value for _, value in points], np.float32)
        resets = np.flatnonzero(np.diff(time_ms, prepend=last_ms) <= 0)
        for number, part in enumerate(map(slice, np.r_[0, resets], np.r_[resets, len(points)])):
            if number:
                log.warning("The clock was set back, so estimates start afresh.")
                yield from predictor.feed(hold.feed(*nothing, last=True))
                hold = ZeroOrderHold(model.task.scaling.period_s, config.hold_s)
            kept_w = _filtered(reading_filter, time_ms[part], watts[part])
            yield from predictor.feed(hold.feed(time_ms[part], kept_w))
        last_ms = time_ms[-1]
    yield from predictor.feed(hold.feed(*nothing, last=True))
    yield from predictor.finish()


def stream(config: Stream, lines: Iterable[str]) -> Iterator[dict[str, Any]]:
    """One dict per estimate. Each of `lines` is one reading or, which is faster, all the lines that have arrived."""
    for block in _estimates(config, lines):
        time_ms = block.pop("timestamp")
        times = np.datetime_as_string(time_ms.astype("datetime64[ms]"), "ms" if (time_ms % 1000).any() else "s", "UTC")
        values = np.array(list(block.values()), np.float64).round(3).T.tolist()
        for time, row in zip(times.tolist(), values, strict=True):
            yield {"timestamp": time} | dict(zip(block, row, strict=True))
