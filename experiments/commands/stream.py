"""`nilm stream`: estimates as the readings arrive, in constant memory."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from data_pipeline.hold import ZeroOrderHold
from data_pipeline.meters import text, timeline
from data_pipeline.meters.live import LiveTable
from data_pipeline.meters.options import Reading
from data_pipeline.meters.readings import naming
from data_pipeline.meters.series import Series
from experiments.config import Stream
from experiments.homes.meter import Columns, one_variant, only
from experiments.homes.stream_predictor import StreamPredictor
from experiments.inference import shipped
from experiments.inference.model import Model

# The period is judged again on this many of the latest readings, whenever a tenth of them are new.
RECENT_READINGS = 1000
log = logging.getLogger("nilmjax")


class _Estimator:
    """One model's estimates from the home's watts, for the times from `next_ms` on."""

    def __init__(self, model: Model, hold_s: float | None, next_ms: int) -> None:
        self.next_ms = next_ms
        self._period_s = model.task.scaling.period_s
        self._hold = ZeroOrderHold(self._period_s, hold_s)
        self._predictor = StreamPredictor(model)

    def feed(self, home: Series, last: bool = False) -> Iterator[Columns]:
        yield from self._new(self._predictor.feed(self._hold.feed(home.time_ms, home.values, last)))
        if last:
            yield from self._new(self._predictor.finish())

    def _new(self, blocks: Iterable[Columns]) -> Iterator[Columns]:
        for block in blocks:
            for new in only(block["timestamp"] >= self.next_ms, block):
                self.next_ms = new["timestamp"][-1] + round(self._period_s * 1000)
                yield new


class _Weights:
    """The model for the stream's period. Of a library of sets, that may be another one as the stream goes on."""

    def __init__(self, config: Stream) -> None:
        self._path = config.model
        self._is_library = shipped.is_library(config.model)
        self.model: Any = None if self._is_library else self._open(0)
        self.max_period_s = max(shipped.SLOW_S, self.model.task.scaling.period_s if self.model else 0)
        self._located: Path | None = None

    def _open(self, period_s: float) -> Model:
        return one_variant(shipped.open_model(self._path, period_s, causal=self._is_library))

    def choose(self, period_s: float) -> bool:
        """Returns whether the model is a new one."""
        located = shipped.locate(self._path, period_s, causal=self._is_library)
        if located == self._located:
            return False
        self._located = located
        if self._is_library:
            self.model = self._open(period_s)
        grid_s = self.model.task.scaling.period_s
        behind_s = (self.model.task.delay + 1) * grid_s
        log.info(f"A reading comes every {period_s:g} s. Estimating every {grid_s:g} s, up to {behind_s:g} s behind.")
        if not self._is_library:
            for note in shipped.notes(self._path, self.model):
                log.warning(note)
        return True


def _estimates(config: Stream, texts: Iterable[str]) -> Iterator[Columns]:
    weights = _Weights(config)
    options = Reading(**{flag.name: getattr(config, flag.name) for flag in fields(Reading)})
    table = LiveTable(options, weights.max_period_s, log)
    estimator, recent, unjudged = None, None, 0
    with naming("The stream"):
        for home in table.read(text.whole_lines(texts, refuse_long=False)):
            (period_s, hold_s), finest_s = table.home_power.timing, table.home_power.finest_s
            if estimator is None or recent is None:
                weights.choose(max(period_s, finest_s))
                estimator, recent = _Estimator(weights.model, hold_s, 0), home.rows(slice(0))
            elif home.time_ms[0] <= recent.time_ms[-1]:
                log.warning("The clock was set back, so estimates start afresh.")
                yield from estimator.feed(home.rows(slice(0)), last=True)
                estimator, recent = _Estimator(weights.model, hold_s, 0), home.rows(slice(0))
            elif (unjudged := unjudged + len(home.time_ms)) > len(recent.time_ms) / 10:
                unjudged = 0
                period_s = timeline.timing(recent.then(home), hold_s).period_s
                if weights.choose(max(period_s, finest_s)):
                    estimator = _Estimator(weights.model, hold_s, estimator.next_ms)
                    yield from estimator.feed(recent)
            yield from estimator.feed(home)
            recent = recent.then(home).rows(slice(-RECENT_READINGS, None))
    if estimator and recent:
        yield from estimator.feed(recent.rows(slice(0)), last=True)


def _as_dicts(blocks: Iterable[Columns]) -> Iterator[dict[str, Any]]:
    for block in blocks:
        time_ms = block.pop("timestamp")
        times = np.datetime_as_string(time_ms.astype("datetime64[ms]"), "ms" if (time_ms % 1000).any() else "s", "UTC")
        values = np.array(list(block.values()), np.float64).round(3).T.tolist()
        for time, row in zip(times.tolist(), values, strict=True):
            yield {"timestamp": time} | dict(zip(block, row, strict=True))


def stream_bytes(config: Stream, pieces: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    """One dict per estimate, from pieces of a text that may end anywhere."""
    return _as_dicts(_estimates(config, text.decode(pieces)))


def stream(config: Stream, lines: Iterable[str]) -> Iterator[dict[str, Any]]:
    """One dict per estimate. Each of `lines` is one reading or, which is faster, all the lines that have arrived."""
    return _as_dicts(_estimates(config, ("\n".join(piece.splitlines()) + "\n" for piece in lines)))
