"""Batches of augmented windows."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Int

from data_pipeline.augmentation.composer import Composer
from data_pipeline.choices import Augmentation, Fridges, Labels
from data_pipeline.labels import Labelled, label
from data_pipeline.recording import Recording
from data_pipeline.simulation.programme import Draws
from data_pipeline.windows import Batch, Geometry, Targets, Windows

# A real stretch is played at a random speed. This is the standard deviation of the speed's logarithm.
_SPEED_STD = 0.1
# `shuffled` draws numbers below this limit.
_INDEX_LIMIT = 2**62


class Augmented(Windows):
    """Windows that are each made anew from a number, which both chooses a stretch of a house and seeds its changes.

    `kind` chooses the changes:

    - `activations` swaps a house's appliances for donors from any house, from the `traces` and from the simulator.
    - `loads` adds power that no target explains, from the traces and the simulator.
    - `all` does both, and also makes wholly simulated homes.
    - `gentle` does the same but changes less, which suits a model for the training houses themselves.

    An appliance that a house does not meter stays unknown wherever it could be running there.
    """

    def __init__(
        self,
        parts: Sequence[Labelled],
        geometry: Geometry,
        stride: int,
        pad: bool,
        kind: Augmentation,
        thresholds_w: Sequence[float],
        traces: Sequence[Recording] = (),
        labels: Labels = "raw",
        fridges: Fridges = "one",
    ) -> None:
        super().__init__(parts, geometry, stride, pad)
        houses = [part.recording for part in parts]
        self._first_house = houses[0].rows(slice(0))
        self._labels = labels
        self._thresholds_w = dict(zip(houses[0].appliances, thresholds_w, strict=True))
        self._composer = Composer(houses, traces, self._thresholds_w, kind, fridges)

    def shuffled(self, seed: int, epoch: int, steps: int, batch_size: int) -> Int[np.ndarray, "steps batch"]:
        """Return large random numbers, so that no window repeats."""
        rng = np.random.default_rng([seed, epoch])
        return rng.integers(_INDEX_LIMIT, size=(steps, batch_size))

    def batch(self, index: Int[np.ndarray, "*batch"]) -> Batch:
        """Return a window for each number from `shuffled`. It depends on that number alone."""
        appliances = len(self._thresholds_w)
        before, span, length = self.geometry.before, self.geometry.span, self.geometry.length
        predicted = slice(before, before + span)

        window_w = np.empty((*index.shape, length), np.float32)
        appliance_w = np.empty((*index.shape, span, appliances), np.float32)
        on, known = np.empty((2, *appliance_w.shape), bool)
        for place, number in np.ndenumerate(index):
            labelled = self._window(int(number))
            window_w[place] = labelled.recording.aggregate_w
            true_w = labelled.recording.appliance_w[predicted]
            appliance_w[place] = np.fmax(true_w, 0)
            on[place] = labelled.on[predicted]
            known[place] = ~np.isnan(true_w)
        return Batch(window_w, Targets(window_w[..., predicted], appliance_w, on, known))

    def _window(self, number: int) -> Labelled:
        draws = Draws(number)
        positions = np.arange(self.geometry.length)
        # The window's own row stands at a random place in the span, so that the span holds a known label.
        own_row = self.starts[number % len(self)] + self.geometry.before
        own_position = self.geometry.before + draws.count(0, self.geometry.span - 1)
        rows = own_row + np.rint((positions - own_position) * draws.factor(_SPEED_STD)).astype(np.int64)
        rows, inside = self._clip_to_segment(np.asarray(own_row), rows)

        aggregate_w, appliance_w = self._composer.compose(draws, rows, inside).measured()
        house = self._first_house
        window = Recording(
            house.house, house.period_s, positions * house.period_ms, aggregate_w, house.appliances, appliance_w.T
        )
        return label(window, self._thresholds_w, self._labels)
