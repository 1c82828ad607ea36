"""Windows as indices into one copy of the samples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from data_pipeline.labels import Labelled
from data_pipeline.recording import ranges


@dataclass(frozen=True)
class Geometry:
    """A model predicts `span` samples, and sees `before` and `after` more on either side."""

    before: int
    span: int
    after: int

    @property
    def length(self) -> int:
        return self.before + self.span + self.after


class Targets(NamedTuple):
    """What a loss compares with. `aggregate_w` is [..., span]; the rest are [..., span, appliances]."""

    aggregate_w: Any
    appliance_w: Any
    on: Any
    known: Any


class Batch(NamedTuple):
    window_w: Any
    targets: Targets


def window_starts(segments: np.ndarray, length: int, stride: int) -> tuple[np.ndarray, np.ndarray]:
    """The first row of every window that fits inside a segment, and the number of that segment."""
    counts = np.maximum((segments[:, 1] - segments[:, 0] - length) // stride + 1, 0)
    segment = np.repeat(np.arange(len(segments)), counts)
    return segments[segment, 0] + ranges(counts) * stride, segment


class Windows:
    """Every window of a split that has a label. None crosses a gap, a house or the edge of a part."""

    def __init__(self, parts: Sequence[Labelled], geometry: Geometry, stride: int) -> None:
        self.geometry = geometry
        self._aggregate_w = np.concatenate([part.recording.aggregate_w for part in parts])
        self._appliance_w = np.concatenate([part.recording.appliance_w for part in parts])
        self._on = np.concatenate([part.on for part in parts])
        offsets = np.cumsum([0] + [len(part.recording) for part in parts[:-1]])
        segments = np.concatenate([p.recording.segments + o for p, o in zip(parts, offsets, strict=True)])
        starts, _ = window_starts(segments, geometry.length, stride)
        labelled = np.r_[0, np.cumsum(~np.isnan(self._appliance_w).all(axis=1))]
        first = starts + geometry.before
        self.starts = starts[labelled[first + geometry.span] > labelled[first]]

    def __len__(self) -> int:
        return len(self.starts)

    def inputs(self, index: np.ndarray) -> np.ndarray:
        return sliding_window_view(self._aggregate_w, self.geometry.length)[self.starts[index]]

    def targets(self, index: np.ndarray) -> Targets:
        rows = np.add.outer(self.starts[index] + self.geometry.before, np.arange(self.geometry.span))
        watts = self._appliance_w[rows]
        known = ~np.isnan(watts)
        return Targets(self._aggregate_w[rows], np.where(known, watts, 0), self._on[rows], known)

    def batch(self, index: np.ndarray) -> Batch:
        """Copies of the windows at `index`, which may have any shape."""
        return Batch(self.inputs(index), self.targets(index))

    def shuffled(self, seed: int, epoch: int, steps: int, batch_size: int) -> np.ndarray:
        """[steps, batch_size]: one seed's order for one epoch. The last batch is filled from the first."""
        rng = np.random.default_rng([seed, epoch])
        order = rng.choice(len(self), min(len(self), steps * batch_size), replace=False)
        return np.resize(order, (steps, batch_size))


class Cover:
    """Windows that predict each sample once.

    With `pad`, a segment's first and last readings stand in for what lies past it. Without, samples that
    have no full window are left out.
    """

    def __init__(self, segments: np.ndarray, geometry: Geometry, pad: bool) -> None:
        self._geometry = geometry
        reach = [-geometry.before, geometry.span - 1 + geometry.after] if pad else [0, 0]
        self._starts, segment = window_starts(segments + reach, geometry.length, geometry.span)
        self._first, self._last = segments[segment, :1], segments[segment, 1:] - 1
        rows = np.add.outer(self._starts + geometry.before, np.arange(geometry.span))
        self.inside = rows <= self._last
        self.rows = rows[self.inside]

    def __len__(self) -> int:
        return len(self._starts)

    def inputs(self, aggregate_w: np.ndarray, index: np.ndarray) -> np.ndarray:
        rows = np.add.outer(self._starts[index], np.arange(self._geometry.length))
        return aggregate_w[np.clip(rows, self._first[index], self._last[index])]


def in_batches(count: int, size: int) -> Iterator[np.ndarray]:
    """Indices up to `count`, always `size` at a time so that nothing recompiles: the last one repeats."""
    for start in range(0, count, size):
        yield np.minimum(np.arange(start, start + size), count - 1)
