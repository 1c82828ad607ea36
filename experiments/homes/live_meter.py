"""Follows a meter whose readings are still arriving, and estimates its appliances in constant memory."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from data_pipeline.hold import ZeroOrderHold
from data_pipeline.meters import timeline
from data_pipeline.meters.home_power import HomePower
from data_pipeline.meters.live import LiveTable
from data_pipeline.meters.options import Reading
from data_pipeline.meters.readings import naming
from data_pipeline.meters.series import Series
from data_pipeline.meters.text import Lines
from experiments.homes.base_load import BaseLoad
from experiments.homes.blocks import Block, select_rows
from experiments.homes.breakdown import Breakdown, check_appliances
from experiments.homes.meter import first_variant, longest_period_s
from experiments.homes.stream_predictor import StreamPredictor
from experiments.inference import shipped
from experiments.inference.model import Model

RECENT_READINGS = 1000
"""The period is judged on this many of the latest readings."""
# It is judged again whenever more than one in this many of them is new.
_RECENT_PER_NEW_READING = 10

log = logging.getLogger("nilmjax")


class _ModelChooser:
    """Gives the model for a stream's period. A run has one model, and a folder of sets has one for each period."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._is_library = shipped.is_library(path)
        # A run is opened at once, because its period decides how slow the readings may be.
        self.run_model = None if self._is_library else self._open(period_s=0)
        self._opened: tuple[Path, Model] | None = None

    def _open(self, period_s: float) -> Model:
        return first_variant(shipped.open_model(self._path, period_s, causal=self._is_library))

    def model_for(self, period_s: float, finest_s: float) -> Model:
        """The model for readings of this period. It is the very same object until another one is needed.

        `finest_s` is the shortest period that the meter's steps of energy can fill.
        """
        set_period_s = shipped.set_period_s(period_s, finest_s, self._path)
        checkpoint = shipped.locate(self._path, set_period_s, causal=self._is_library)
        if self._opened is not None:
            last_checkpoint, last_model = self._opened
            if checkpoint == last_checkpoint:
                return last_model
        model = self.run_model or self._open(set_period_s)
        self._opened = checkpoint, model

        step_s = model.task.scaling.period_s
        # A sample is complete only once a later reading has come.
        behind_s = model.task.delay * step_s + max(step_s, period_s)
        log.info(f"A reading comes every {period_s:g} s. Estimating every {step_s:g} s, up to {behind_s:g} s behind.")
        if not self._is_library:
            for note in shipped.notes(self._path, model):
                log.warning(note)
        return model


class _Estimator:
    """Resamples readings to one model's period and runs that model. It gives estimates only from `next_ms` on."""

    def __init__(self, model: Model, breakdown: Breakdown, hold_s: float | None, next_ms: int) -> None:
        self.model = model
        self.next_ms = next_ms
        period_s = model.task.scaling.period_s
        self._period_ms = round(period_s * 1000)
        self._hold = ZeroOrderHold(period_s, hold_s)
        self._predictor = StreamPredictor(model)
        self._breakdown = breakdown

    def feed(self, readings: Series, last: bool = False) -> Iterator[Block]:
        """The estimates that these readings settle. If they are the `last`, that is all which were still waiting."""
        samples = self._hold.feed(readings.time_ms, readings.values, last)
        yield from self._new_rows(self._predictor.feed(samples))
        if last:
            yield from self._new_rows(self._predictor.finish())

    def _new_rows(self, blocks: Iterable[Block]) -> Iterator[Block]:
        for block in blocks:
            for new_block in select_rows(block, block["timestamp"] >= self.next_ms):
                self.next_ms = int(new_block["timestamp"][-1]) + self._period_ms
                yield self._breakdown(new_block)


class _LiveMeter:
    """Keeps the estimates going when the readings' period changes or their clock is set back."""

    def __init__(
        self, chooser: _ModelChooser, appliances: Sequence[str], first_readings: Series, home_power: HomePower
    ) -> None:
        """Chooses the first model. The first readings must still be passed to `feed`."""
        self._chooser = chooser
        self._appliances = appliances
        # The base load is the home's, so it outlasts any change of the model or the clock.
        self._base_load = BaseLoad()
        model = chooser.model_for(home_power.timing.period_s, home_power.finest_s)
        self._start_estimator(model, home_power.timing.hold_s)
        self._no_readings = first_readings.rows(slice(0))
        self._recent = self._no_readings
        self._readings_since_judged = 0

    def feed(self, readings: Series, home_power: HomePower) -> Iterator[Block]:
        """The estimates that the next readings of the home's watts settle."""
        is_first = len(self._recent.time_ms) == 0
        if not is_first:
            if readings.time_ms[0] <= self._recent.time_ms[-1]:
                yield from self._start_afresh(home_power)
            else:
                yield from self._follow_period(readings, home_power)
        yield from self._estimator.feed(readings)
        self._recent = self._recent.then(readings).rows(slice(-RECENT_READINGS, None))

    def finish(self) -> Iterator[Block]:
        """The estimates that were still waiting for later readings."""
        return self._estimator.feed(self._no_readings, last=True)

    def _start_estimator(self, model: Model, hold_s: float | None, next_ms: int = 0) -> None:
        breakdown = Breakdown(model, self._appliances, self._base_load)
        self._estimator = _Estimator(model, breakdown, hold_s, next_ms)

    def _start_afresh(self, home_power: HomePower) -> Iterator[Block]:
        log.warning("The clock was set back, so estimates start afresh.")
        yield from self.finish()
        self._start_estimator(self._estimator.model, home_power.timing.hold_s)
        self._recent = self._no_readings

    def _follow_period(self, readings: Series, home_power: HomePower) -> Iterator[Block]:
        """Judges the period again if that is due, and changes to the model for it."""
        self._readings_since_judged += len(readings.time_ms)
        if self._readings_since_judged * _RECENT_PER_NEW_READING <= len(self._recent.time_ms):
            return
        self._readings_since_judged = 0

        hold_s = home_power.timing.hold_s
        period_s = timeline.timing(self._recent.then(readings), hold_s).period_s
        model = self._chooser.model_for(period_s, home_power.finest_s)
        if model is not self._estimator.model:
            # The new model is shown the recent past, but it gives no second estimate for any time.
            self._start_estimator(model, hold_s, self._estimator.next_ms)
            yield from self._estimator.feed(self._recent)


def live_estimates(
    lines: Iterable[Lines], options: Reading, model_path: Path | None, appliances: Sequence[str]
) -> Iterator[Block]:
    """Estimates for a table whose lines are still arriving. Each block is yielded as soon as it is settled.

    `model_path` is a run or a folder of sets of weights, and None stands for the shipped sets. `appliances` are those
    that the home has, and none stands for all.
    """
    check_appliances(model_path, appliances)
    chooser = _ModelChooser(model_path)
    table = LiveTable(options, longest_period_s(chooser.run_model), log)
    meter = None
    with naming("The stream"):
        for readings in table.read(lines):
            if meter is None:
                meter = _LiveMeter(chooser, appliances, readings, table.home_power)
            yield from meter.feed(readings, table.home_power)
    if meter is not None:
        yield from meter.finish()
