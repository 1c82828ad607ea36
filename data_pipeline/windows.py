"""Training windows and the batches that are made of them.

A window is a stretch of consecutive samples of the aggregate, which is the power of the whole home. Windows overlap,
so each is stored as the number of its first row, and its samples are copied only when a batch needs them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.lib.stride_tricks import sliding_window_view

from data_pipeline.labels import Labelled
from data_pipeline.recording import ranges


@dataclass(frozen=True)
class Geometry:
    """The shape of a model's window, in samples.

    The model predicts the `span` samples in the middle. It also sees `before` earlier samples and `after` later ones.
    """

    before: int
    span: int
    after: int

    @property
    def length(self) -> int:
        """The number of samples in the whole window."""
        return self.before + self.span + self.after


class Targets(NamedTuple):
    """What a loss compares a model's outputs with, over the predicted span of each window.

    The arrays are NumPy's on the host and JAX's inside a training step. `*batch` is the axis of windows, with any
    axes of seeds and steps in front of it.
    """

    aggregate_w: Float[Any, "*batch span"]
    """The power of the whole home, in watts."""
    appliance_w: Float[Any, "*batch span appliances"]
    """The power of each appliance, in watts. It is 0 where `known` is False."""
    on: Bool[Any, "*batch span appliances"]
    """Whether each appliance is ON. It is False where `known` is False."""
    known: Bool[Any, "*batch span appliances"]
    """Whether each appliance was measured. A loss must leave out the rest."""


class Batch(NamedTuple):
    """A model's input windows, in watts, and their targets."""

    window_w: Float[Any, "*batch length"]
    targets: Targets


def count_windows(
    segments: Int[np.ndarray, "segments 2"], geometry: Geometry, stride: int, pad: bool
) -> tuple[Int[np.ndarray, "segments"], Int[np.ndarray, "segments"]]:
    """Return the row at which each segment's first window starts, and how many windows the segment has.

    With `pad`, windows reach past both ends of a segment, so that its first and last samples are predicted too.
    """
    first_row, end_row = segments.T
    if pad:
        first_row = first_row - geometry.before
        end_row = end_row + geometry.span - 1 + geometry.after
    counts = (end_row - first_row - geometry.length) // stride + 1
    return first_row, np.maximum(counts, 0)


class Windows:
    """All the windows of a split in which at least one appliance is known, `stride` samples apart.

    The parts of the split (houses, or ranges of houses) are joined end to end, and a *row* is a position in the joined
    arrays. A *segment* is an unbroken stretch of one part. No window crosses from one segment into another.

    With `pad`, windows may reach past the ends of their segment. The input there repeats the segment's first or last
    sample, and the targets there are unknown.
    """

    def __init__(self, parts: Sequence[Labelled], geometry: Geometry, stride: int, pad: bool = False) -> None:
        self.geometry = geometry
        self._pad = pad
        self._aggregate_w = np.concatenate([part.recording.aggregate_w for part in parts])
        self._appliance_w = np.concatenate([part.recording.appliance_w for part in parts])
        self._on = np.concatenate([part.on for part in parts])

        self._part_rows: list[slice] = []
        segments = []
        first_row = 0
        for part in parts:
            end_row = first_row + len(part.recording)
            self._part_rows.append(slice(first_row, end_row))
            segments.append(first_row + part.recording.segments)
            first_row = end_row
        self._segments = np.concatenate(segments)

        self.starts: Int[np.ndarray, "windows"] = self._labelled_starts(stride)
        """The first row of each window."""

    def _labelled_starts(self, stride: int) -> Int[np.ndarray, "windows"]:
        """Return the first row of every window whose span holds a known appliance, or of all if none does.

        Houses that meter no target still give augmentation its backgrounds.
        """
        first_starts, counts = count_windows(self._segments, self.geometry, stride, self._pad)
        segment = np.repeat(np.arange(len(counts)), counts)
        starts = first_starts[segment] + ranges(counts) * stride

        is_labelled = ~np.isnan(self._appliance_w).all(axis=1)
        if not is_labelled.any():
            return starts
        labelled_before = np.r_[0, np.cumsum(is_labelled)]
        span_start = starts + self.geometry.before
        span_end = np.minimum(span_start + self.geometry.span, self._segments[segment, 1])
        return starts[labelled_before[span_end] > labelled_before[span_start]]

    def __len__(self) -> int:
        return len(self.starts)

    def _clip_to_segment(
        self, anchor_rows: Int[np.ndarray, "*batch"], rows: Int[np.ndarray, "*batch time"]
    ) -> tuple[Int[np.ndarray, "*batch time"], Bool[np.ndarray, "*batch time"]]:
        """Clip each window's `rows` to the segment that holds its anchor row. Also return which were inside it."""
        segment = np.searchsorted(self._segments[:, 0], anchor_rows, "right") - 1
        bounds = self._segments[segment]
        clipped_rows = np.clip(rows, bounds[..., :1], bounds[..., 1:] - 1)
        return clipped_rows, clipped_rows == rows

    def inputs(self, index: Int[np.ndarray, "*batch"]) -> Float[np.ndarray, "*batch length"]:
        """Return the aggregate, in watts, in the windows with these numbers."""
        starts = self.starts[index]
        if not self._pad:
            return sliding_window_view(self._aggregate_w, self.geometry.length)[starts]
        rows = np.add.outer(starts, np.arange(self.geometry.length))
        rows, _ = self._clip_to_segment(starts + self.geometry.before, rows)
        return self._aggregate_w[rows]

    def targets(self, index: Int[np.ndarray, "*batch"]) -> Targets:
        """Return the targets of the windows with these numbers."""
        span_start = self.starts[index] + self.geometry.before
        rows = np.add.outer(span_start, np.arange(self.geometry.span))
        rows, inside = self._clip_to_segment(span_start, rows)
        appliance_w = self._appliance_w[rows]
        known = ~np.isnan(appliance_w) & inside[..., None]
        return Targets(
            aggregate_w=self._aggregate_w[rows],
            appliance_w=np.where(known, appliance_w, 0),
            on=self._on[rows] & known,
            known=known,
        )

    def batch(self, index: Int[np.ndarray, "*batch"]) -> Batch:
        """Return the inputs and targets of the windows with these numbers."""
        return Batch(self.inputs(index), self.targets(index))

    def shuffled(self, seed: int, epoch: int, steps: int, batch_size: int) -> Int[np.ndarray, "steps batch"]:
        """Return the numbers of the windows that one seed trains on in one epoch, in a random order.

        No window repeats until all have been used. Batches that remain then start the same order again.
        """
        rng = np.random.default_rng([seed, epoch])
        count = min(len(self), steps * batch_size)
        order = rng.choice(len(self), count, replace=False)
        return np.resize(order, (steps, batch_size))


def in_batches(count: int, size: int) -> Iterator[Int[np.ndarray, "size"]]:
    """Yield the numbers from 0 to `count - 1`, in batches of `size`.

    The last batch is filled up by repeating the last number, because a batch of another shape would be compiled anew.
    """
    for start in range(0, count, size):
        yield np.minimum(np.arange(start, start + size), count - 1)
