"""Runs a model on samples that arrive a few at a time."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from data_pipeline.gap_filler import GapFiller
from data_pipeline.hold import Channel
from experiments.engine.members import take
from experiments.homes.blocks import Block, make_block, select_rows
from experiments.inference.model import Model


class StreamPredictor:
    """Runs the model on the same windows as a whole recording gets, so that the estimates are the same.

    A sample's bin is its number when periods are counted from 1970. Each window predicts `span` bins, starting at a
    multiple of `span`. Only the samples of the current unbroken segment are kept, and only as far back as the next
    window looks.
    """

    _watts: np.ndarray
    _measured: np.ndarray

    def __init__(self, model: Model) -> None:
        self._model = model
        self._geometry = model.task.geometry
        self._predict_window = model.forward.on_device(model.weights)
        self._period_ms = round(model.task.scaling.period_s * 1000)
        self._fill_gaps = GapFiller(model.task.scaling.period_s)
        self._start_segment(0)

    def feed(self, samples: Channel) -> Iterator[Block]:
        """The estimates that these samples settle."""
        samples, measured = self._fill_gaps(samples)
        if not len(samples.bins):
            return
        breaks = np.flatnonzero(np.diff(samples.bins) != 1) + 1
        for first, stop in pairwise([0, *breaks, len(samples.bins)]):
            if samples.bins[first] != self._end_bin:
                yield from self.finish()
                self._start_segment(int(samples.bins[first]))
            self._watts = np.concatenate([self._watts, samples.watts[first:stop]])
            self._measured = np.concatenate([self._measured, measured[first:stop]])
            yield from self._predict_until(self._end_bin - self._model.task.delay)

    def finish(self) -> Iterator[Block]:
        """The estimates that were still waiting for later samples."""
        return self._predict_until(self._end_bin)

    def _start_segment(self, first_bin: int) -> None:
        self._oldest_bin = first_bin
        self._next_bin = first_bin
        self._watts = np.zeros(0, np.float32)
        self._measured = np.zeros(0, bool)

    @property
    def _end_bin(self) -> int:
        """The bin after the latest sample."""
        return self._oldest_bin + len(self._watts)

    @property
    def _span_start(self) -> int:
        """The first bin that the window of the next estimate predicts."""
        return self._next_bin - self._next_bin % self._geometry.span

    def _predict_until(self, stop_bin: int) -> Iterator[Block]:
        """The estimates for the bins before `stop_bin` that have none yet. Samples that are used up are dropped."""
        while self._next_bin < stop_bin:
            span_end = self._span_start + self._geometry.span
            bins = np.arange(self._next_bin, min(stop_bin, span_end))
            yield from self._predict(bins)
            self._next_bin = int(bins[-1]) + 1
        oldest_needed_bin = self._span_start - self._geometry.before
        spent = max(oldest_needed_bin - self._oldest_bin, 0)
        self._watts = self._watts[spent:]
        self._measured = self._measured[spent:]
        self._oldest_bin += spent

    def _predict(self, bins: np.ndarray) -> Iterator[Block]:
        """The estimates for these bins, which must all lie in the span of one window."""
        window_bins = self._span_start - self._geometry.before + np.arange(self._geometry.length)
        # The first and the last sample stand in for those beyond them.
        window_w = self._watts.take(window_bins - self._oldest_bin, mode="clip")
        outputs = self._predict_window(window_w[None])
        estimates = [take(outputs, (member, 0, bins - self._span_start)) for member in range(len(self._model.members))]
        rows = bins - self._oldest_bin
        block = make_block(self._model.task.scaling.appliances, bins * self._period_ms, self._watts[rows], estimates)
        return select_rows(block, self._measured[rows])
