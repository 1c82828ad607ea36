"""Puts all the readings of a house on a regular time grid, and joins its meters into a `Recording`.

A user's table is resampled by time-weighted means, and a public data set by plain means, as in the papers.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce

import numpy as np
from jaxtyping import Int, Real

from data_pipeline.growing import GrowingArray
from data_pipeline.hold import Channel, ZeroOrderHold
from data_pipeline.reading_filter import ReadingFilter
from data_pipeline.recording import Recording, pieces


def _hold_in_pieces(
    hold: ZeroOrderHold, reading_count: int, meter_count: int, read: Callable[[slice], tuple[np.ndarray, np.ndarray]]
) -> list[Channel]:
    """Feed all readings through the hold, a piece at a time to save memory, and return a channel for each meter.

    `read(rows)` returns the times of some readings, and their watts as [meters, readings].
    """
    bins = GrowingArray(np.int64, expected=reading_count)
    meters_w = [GrowingArray(np.float32, expected=reading_count) for _ in range(meter_count)]
    for rows in pieces(reading_count):
        time_ms, watts = read(rows)
        piece = hold.feed(time_ms, watts, last=rows.stop >= reading_count)
        bins.extend(piece.bins)
        for meter_w, piece_w in zip(meters_w, piece.watts, strict=True):
            meter_w.extend(piece_w)
    shared_bins = bins.take()
    return [Channel(shared_bins, meter_w.take()) for meter_w in meters_w]


def resample(
    time_ms: Int[np.ndarray, "readings"],
    meters_w: Sequence[Real[np.ndarray, "readings"]],
    period_s: float,
    hold_s: float | None = None,
) -> list[Channel]:
    """Resample meters that were read at the same times, by a `ZeroOrderHold`. The channels share their bins.

    The times must be in order, and the readings are in watts.
    """

    def read(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        return time_ms[rows], np.stack([meter_w[rows] for meter_w in meters_w])

    return _hold_in_pieces(ZeroOrderHold(period_s, hold_s), len(time_ms), len(meters_w), read)


def resample_as_published(
    time_ms: Int[np.ndarray, "readings"],
    meters_w: Sequence[Real[np.ndarray, "readings"]],
    period_s: float,
    mains: bool,
) -> list[Channel]:
    """Resample as the papers do: a bin is the plain mean of its readings, and is NaN if one of them is.

    A short silence repeats the bin before it. The times may be in any order, and the readings are in watts. With
    `mains`, the first meter is a home's aggregate, and a `ReadingFilter` removes its impossible readings.
    """
    if (time_ms[1:] < time_ms[:-1]).any():
        order = np.argsort(time_ms, kind="stable")
        time_ms = time_ms[order]
        meters_w = [meter_w[order] for meter_w in meters_w]
    period_ms = round(period_s * 1000)
    reading_filter = ReadingFilter()

    def read(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        piece_w = np.stack([meter_w[rows] for meter_w in meters_w], dtype=np.float32)
        if mains:
            piece_w[0] = reading_filter(time_ms[rows], piece_w[0])
        # The hold takes the plain mean of readings that share a time, so each time is moved to the start of its bin.
        bin_start_ms = time_ms[rows] // period_ms * period_ms
        return bin_start_ms, piece_w

    return _hold_in_pieces(ZeroOrderHold(period_s), len(time_ms), len(meters_w), read)


def to_recording(house: str, period_s: float, aggregate: Channel, plugs: Mapping[str, Channel]) -> Recording:
    """Return a recording of the bins in which the aggregate is known. `plugs` has each appliance's channel."""
    known = ~np.isnan(aggregate.watts)
    plugs_w = [plug.at(aggregate.bins) for plug in plugs.values()]
    appliance_w = np.empty((np.count_nonzero(known), len(plugs)), np.float32)
    first_row = 0
    # The array is filled a piece at a time, so that each row is still in the cache when its next column is written.
    for piece in pieces(len(known)):
        end_row = first_row + int(np.count_nonzero(known[piece]))
        for column, plug_w in enumerate(plugs_w):
            appliance_w[first_row:end_row, column] = plug_w[piece][known[piece]]
        first_row = end_row
    time_ms = aggregate.bins[known]
    time_ms *= round(period_s * 1000)
    return Recording(house, period_s, time_ms, aggregate.watts[known], tuple(plugs), appliance_w)


def resample_rows(
    house: str,
    period_s: float,
    time_ms: Int[np.ndarray, "rows"],
    aggregate_w: Real[np.ndarray, "rows"],
    plugs_w: Mapping[str, Real[np.ndarray, "... rows"]],
    max_plug_w: float,
) -> Recording:
    """Make a public data set's recording from rows that each hold a reading of every meter.

    Args:
        house: The data set and the house, such as `refit/20`.
        period_s: The time between two samples of the recording.
        time_ms: The time of each row, in milliseconds since the Unix epoch and in any order.
        aggregate_w: The power of the whole home.
        plugs_w: The power of each appliance. It is [plugs, rows] for an appliance whose plugs add up.
        max_plug_w: A row in which any plug reads more than this, or less than 0 W, makes its bin a gap.
    """
    is_impossible = np.zeros(len(time_ms), bool)
    appliances_w = []
    for appliance_plugs_w in plugs_w.values():
        each_plug_w = np.atleast_2d(appliance_plugs_w)
        for plug_w in each_plug_w:
            is_impossible |= (plug_w < 0) | (plug_w > max_plug_w)
        # Unlike `sum`, this does not copy the readings of an appliance that has one plug.
        appliances_w.append(reduce(np.add, each_plug_w))

    aggregate_w = np.where(is_impossible, np.nan, aggregate_w)
    aggregate, *appliances = resample_as_published(time_ms, [aggregate_w, *appliances_w], period_s, mains=True)
    return to_recording(house, period_s, aggregate, dict(zip(plugs_w, appliances, strict=True)))
