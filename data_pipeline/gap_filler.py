"""Fills short gaps in the aggregate, so that a model can see across them."""

import numpy as np
from jaxtyping import Bool

from data_pipeline.hold import Channel
from data_pipeline.recording import ranges

MAX_FILLED_S = 3600


class GapFiller:
    """Repeats the sample before each gap of up to `MAX_FILLED_S`, so that a lost reading does not hide the past.

    The result is the same however the samples are divided among calls.
    """

    def __init__(self, period_s: float) -> None:
        self._max_step_bins = MAX_FILLED_S // period_s + 1
        # This holds the last sample of the previous call, because a gap may lie between two calls.
        self._previous = Channel(np.zeros(0, np.int64), np.zeros(0, np.float32))

    def __call__(self, samples: Channel) -> tuple[Channel, Bool[np.ndarray, "samples"]]:
        """Return the next samples with their gaps filled, and a mask of those that were really measured."""
        bins = np.concatenate([self._previous.bins, samples.bins])
        watts = np.concatenate([self._previous.watts, samples.watts])
        new = slice(len(self._previous.bins), None)
        self._previous = Channel(bins[-1:], watts[-1:])

        step_bins = np.diff(bins, append=bins[-1:] + 1)
        is_fillable = (step_bins > 0) & (step_bins <= self._max_step_bins)
        repeats = np.where(is_fillable, step_bins, 1)
        bins_since_measured = ranges(repeats)
        filled_bins = np.repeat(bins, repeats) + bins_since_measured
        filled_w = np.repeat(watts, repeats)
        return Channel(filled_bins[new], filled_w[new]), bins_since_measured[new] == 0
