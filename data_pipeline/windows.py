"""Windows as indices into one copy of the samples."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from data_pipeline.labels import Labelled
from data_pipeline.recording import Recording, ranges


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


def _first_starts(segments: np.ndarray, geometry: Geometry, stride: int, pad: bool) -> tuple[np.ndarray, np.ndarray]:
    """Where each segment's first window starts, and how many it has. With `pad`, windows pass the segment's ends."""
    if pad:
        segments = segments + np.array([-geometry.before, geometry.span - 1 + geometry.after])
    return segments[:, 0], np.maximum((segments[:, 1] - segments[:, 0] - geometry.length) // stride + 1, 0)


def _spaced(starts: np.ndarray, counts: np.ndarray, stride: int) -> tuple[np.ndarray, np.ndarray]:
    """The first row of every window, and the number of its segment."""
    segment = np.repeat(np.arange(len(starts)), counts)
    return starts[segment] + ranges(counts) * stride, segment


class Windows:
    """Every window of a split that has a label. None crosses a gap, a house or the edge of a part.

    With `pad`, a segment's first and last readings stand in for what lies past it, where labels are unknown.
    """

    def __init__(self, parts: Sequence[Labelled], geometry: Geometry, stride: int, pad: bool = False) -> None:
        self.geometry, self._pad = geometry, pad
        self._aggregate_w = np.concatenate([part.recording.aggregate_w for part in parts])
        self._appliance_w = np.concatenate([part.recording.appliance_w for part in parts])
        self._on = np.concatenate([part.on for part in parts])
        offsets = np.cumsum([0] + [len(part.recording) for part in parts[:-1]])
        self._segments = np.concatenate([p.recording.segments + o for p, o in zip(parts, offsets, strict=True)])
        starts, segment = _spaced(*_first_starts(self._segments, geometry, stride, pad), stride)
        labelled = np.r_[0, np.cumsum(~np.isnan(self._appliance_w).all(axis=1))]
        first = starts + geometry.before
        stop = np.minimum(first + geometry.span, self._segments[segment, 1])
        self.starts = starts[labelled[stop] > labelled[first]]

    def __len__(self) -> int:
        return len(self.starts)

    def labelled_rows(self, numbers: np.ndarray) -> np.ndarray:
        """For any whole numbers, the first predicted row of some window each."""
        return self.starts[numbers % len(self)] + self.geometry.before

    def clipped(self, anchors: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`rows` held inside the segment of each anchor row, and which were inside already."""
        segments = self._segments[np.searchsorted(self._segments[:, 0], anchors, "right") - 1]
        held = np.clip(rows, segments[..., :1], segments[..., 1:] - 1)
        return held, held == rows

    def inputs(self, index: np.ndarray) -> np.ndarray:
        starts, length = self.starts[index], self.geometry.length
        if not self._pad:
            return sliding_window_view(self._aggregate_w, length)[starts]
        rows, _ = self.clipped(starts + self.geometry.before, np.add.outer(starts, np.arange(length)))
        return self._aggregate_w[rows]

    def targets(self, index: np.ndarray) -> Targets:
        first = self.starts[index] + self.geometry.before
        rows, inside = self.clipped(first, np.add.outer(first, np.arange(self.geometry.span)))
        watts = self._appliance_w[rows]
        known = ~np.isnan(watts) & inside[..., None]
        return Targets(self._aggregate_w[rows], np.where(known, watts, 0), self._on[rows] & known, known)

    def batch(self, index: np.ndarray) -> Batch:
        """Copies of the windows at `index`, which may have any shape."""
        return Batch(self.inputs(index), self.targets(index))

    def shuffled(self, seed: int, epoch: int, steps: int, batch_size: int) -> np.ndarray:
        """[steps, batch_size]: one seed's order for one epoch. The last batch is filled from the first."""
        rng = np.random.default_rng([seed, epoch])
        order = rng.choice(len(self), min(len(self), steps * batch_size), replace=False)
        return np.resize(order, (steps, batch_size))


class InferenceWindows:
    """Windows that predict each sample of a recording once.

    With `pad`, a segment's first and last readings stand in for what lies past it. Without, samples that have no
    full window are left out. With `aligned` as well, each window's span starts at a multiple of the span in absolute
    time, so that no estimate depends on where its segment starts. Otherwise windows are counted from that start.

    The segments are laid end to end on one line, each with its margins, and `joined` neighbouring windows make one
    long one. Many short segments then cost little more than one long one. A *place* is a position on that line.
    """

    def __init__(self, recording: Recording, geometry: Geometry, pad: bool, aligned: bool, joined: int = 1) -> None:
        self._aggregate_w = recording.aggregate_w
        self._first_row, self._end_row = recording.segments.T
        extended = recording.segments.copy()
        if pad and aligned:
            first_bin = recording.time_ms[self._first_row] // round(recording.period_s * 1000)
            extended[:, 0] -= first_bin % geometry.span
        starts, counts = _first_starts(extended, geometry, geometry.span, pad)
        self._stop_row = np.minimum(starts + geometry.before + counts * geometry.span, self._end_row)

        # Each segment takes a whole number of spans on the line, so that it keeps its alignment in a joined window.
        spans = counts + math.ceil((geometry.before + geometry.after) / geometry.span)
        first_spans = np.cumsum(spans) - spans
        self._first_place = first_spans * geometry.span
        self._place_to_row = starts - self._first_place
        self._geometry = replace(geometry, span=joined * geometry.span)
        predicted_spans, _ = _spaced(first_spans, counts, 1)
        self._window_places = np.unique(predicted_spans // joined) * self._geometry.span

    def __len__(self) -> int:
        return len(self._window_places)

    def _rows(self, index: np.ndarray | slice, length: int) -> tuple[np.ndarray, np.ndarray]:
        """The row and the segment at each of these windows' first `length` places."""
        places = np.add.outer(self._window_places[index], np.arange(length))
        ends = np.searchsorted(self._first_place, places[:, [0, -1]], "right") - 1
        one_each = (ends[:, 0] == ends[:, 1]).all()
        segment = ends[:, :1] if one_each else np.searchsorted(self._first_place, places, "right") - 1
        return places + self._place_to_row[segment], segment

    def inputs(self, index: np.ndarray) -> np.ndarray:
        """The aggregate in these windows, in watts: [windows, length]."""
        rows, segment = self._rows(index, self._geometry.length)
        return self._aggregate_w[np.clip(rows, self._first_row[segment], self._end_row[segment] - 1)]

    def predicted(self, index: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        """The rows that these windows predict, and which of their outputs, [windows, span], are those."""
        rows, segment = self._rows(index, self._geometry.span)
        rows += self._geometry.before
        inside = (rows >= self._first_row[segment]) & (rows < self._stop_row[segment])
        return rows[inside], inside


def in_batches(count: int, size: int) -> Iterator[np.ndarray]:
    """Indices up to `count`, always `size` at a time so that nothing recompiles: the last one repeats."""
    for start in range(0, count, size):
        yield np.minimum(np.arange(start, start + size), count - 1)
