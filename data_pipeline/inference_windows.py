"""The windows with which a model predicts a whole recording."""

import math
from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Float, Int

from data_pipeline.recording import Recording, ranges
from data_pipeline.windows import Geometry, count_windows


class InferenceWindows:
    """Windows whose spans do not overlap, so that each sample of a recording is predicted once.

    The recording's segments (its unbroken stretches) are laid end to end on one line, each with room for its context
    on both sides. Windows are cut from that line, so many short segments cost little more than one long one. A *place*
    is a position on the line, and a *row* is a position in the recording.

    Args:
        recording: The samples to predict.
        geometry: The shape of the model's window.
        pad: Whether a segment's first and last samples are repeated past its ends. Without padding, samples that have
            no full window are not predicted.
        aligned: Whether, with `pad`, each span starts at a multiple of the span in absolute time. No estimate then
            depends on where its segment starts. Otherwise spans are counted from the segment's start.
        joined: How many neighbouring windows are joined into one long window, whose span is that many times as long.
    """

    def __init__(self, recording: Recording, geometry: Geometry, pad: bool, aligned: bool, joined: int = 1) -> None:
        self._aggregate_w = recording.aggregate_w
        self._joined_geometry = replace(geometry, span=joined * geometry.span)
        self._first_row, self._end_row = recording.segments.T

        segments = recording.segments.copy()
        if pad and aligned:
            first_bin = recording.time_ms[self._first_row] // recording.period_ms
            segments[:, 0] -= first_bin % geometry.span
        first_starts, window_counts = count_windows(segments, geometry, geometry.span, pad)
        spans_end_row = first_starts + geometry.before + window_counts * geometry.span
        self._predicted_end_row = np.minimum(spans_end_row, self._end_row)

        # Each segment takes a whole number of spans on the line, so that it keeps its alignment in a joined window.
        context_spans = math.ceil((geometry.before + geometry.after) / geometry.span)
        spans_taken = window_counts + context_spans
        first_span = np.cumsum(spans_taken) - spans_taken
        self._first_place = first_span * geometry.span
        self._row_minus_place = first_starts - self._first_place

        predicted_spans = np.repeat(first_span, window_counts) + ranges(window_counts)
        joined_windows = np.unique(predicted_spans // joined)
        self._window_places = joined_windows * self._joined_geometry.span

    def __len__(self) -> int:
        return len(self._window_places)

    def _segment_at(self, places: np.ndarray) -> np.ndarray:
        """Return the number of the segment that each place belongs to."""
        return np.searchsorted(self._first_place, places, "right") - 1

    def _rows_and_segments(
        self, index: np.ndarray | slice, length: int
    ) -> tuple[Int[np.ndarray, "windows length"], Int[np.ndarray, "windows #length"]]:
        """Return the row and the segment at the first `length` places of each of these windows."""
        places = np.add.outer(self._window_places[index], np.arange(length))
        segment = self._segment_at(places[:, :1])
        # Most windows lie in one segment, and then there is no need to look up every place.
        if (segment != self._segment_at(places[:, -1:])).any():
            segment = self._segment_at(places)
        return places + self._row_minus_place[segment], segment

    def inputs(self, index: Int[np.ndarray, "windows"]) -> Float[np.ndarray, "windows length"]:
        """Return the aggregate, in watts, in the windows with these numbers."""
        rows, segment = self._rows_and_segments(index, self._joined_geometry.length)
        rows = np.clip(rows, self._first_row[segment], self._end_row[segment] - 1)
        return self._aggregate_w[rows]

    def predicted(
        self, index: Int[np.ndarray, "windows"] | slice
    ) -> tuple[Int[np.ndarray, "predicted"], Bool[np.ndarray, "windows span"]]:
        """Return the rows that these windows predict, and a mask of the outputs that belong to those rows.

        With `rows, mask = windows.predicted(index)`, a model's outputs are stored by `estimates[rows] = outputs[mask]`.
        """
        rows, segment = self._rows_and_segments(index, self._joined_geometry.span)
        rows += self._joined_geometry.before
        is_predicted = (rows >= self._first_row[segment]) & (rows < self._predicted_end_row[segment])
        return rows[is_predicted], is_predicted
