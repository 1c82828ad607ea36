"""Short gaps in the aggregate, filled so that a model can see across them."""

import numpy as np

from data_pipeline.recording import ranges
from data_pipeline.resample import Channel

MAX_FILLED_S = 3600


class GapFiller:
    """Repeats the sample before a gap of up to `MAX_FILLED_S`, so that a lost reading does not hide the past.

    Feeding the samples in any pieces gives the same result.
    """

    def __init__(self, period_s: float) -> None:
        self._longest_step = MAX_FILLED_S // period_s + 1
        self._previous = Channel(np.zeros(0, np.int64), np.zeros(0, np.float32))

    def __call__(self, samples: Channel) -> tuple[Channel, np.ndarray]:
        """The next samples with their gaps filled, and which of those were measured."""
        bins = np.concatenate([self._previous.bins, samples.bins])
        watts = np.concatenate([self._previous.watts, samples.watts])
        new = slice(len(self._previous.bins), None)
        self._previous = Channel(bins[-1:], watts[-1:])

        steps = np.diff(bins, append=bins[-1:] + 1)
        repeats = np.where((steps > 0) & (steps <= self._longest_step), steps, 1)
        offsets = ranges(repeats)
        filled_bins = np.repeat(bins, repeats) + offsets
        filled_w = np.repeat(watts, repeats)
        return Channel(filled_bins[new], filled_w[new]), offsets[new] == 0
