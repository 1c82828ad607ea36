"""`nilm stream` estimates each appliance's power while a meter's readings arrive."""

from collections.abc import Iterable, Iterator
from dataclasses import fields
from typing import Any

import numpy as np

from data_pipeline.meters import text
from data_pipeline.meters.options import Reading
from experiments.config import Stream
from experiments.homes.blocks import Block, output_columns
from experiments.homes.live_meter import live_estimates

_DECIMALS = 3


def _iso_times(time_ms: np.ndarray) -> list[str]:
    """Times in ISO 8601, with milliseconds only if any of them has some."""
    times = time_ms.astype("datetime64[ms]")
    has_milliseconds = (time_ms % 1000).any()
    return np.datetime_as_string(times, "ms" if has_milliseconds else "s", "UTC").tolist()


def _as_dicts(block: Block) -> Iterator[dict[str, Any]]:
    """Each row of the block as a dict of plain values, which JSON can hold."""
    names = [name for name in output_columns(block, probabilities=True) if name != "timestamp"]
    columns = np.array([block[name] for name in names], np.float64)
    rows = columns.round(_DECIMALS).T.tolist()
    for time, row in zip(_iso_times(block["timestamp"]), rows, strict=True):
        yield {"timestamp": time} | dict(zip(names, row, strict=True))


def _stream_text(config: Stream, pieces: Iterable[str]) -> Iterator[dict[str, Any]]:
    options = Reading(**{field.name: getattr(config, field.name) for field in fields(Reading)})
    lines = text.whole_lines(pieces, refuse_long=False)
    for block in live_estimates(lines, options, config.model, config.appliances):
        yield from _as_dicts(block)


def stream_bytes(config: Stream, pieces: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    """Like `stream`, but for the bytes of a text, in pieces that may end in the middle of a line."""
    return _stream_text(config, text.decode(pieces))


def stream(config: Stream, lines: Iterable[str]) -> Iterator[dict[str, Any]]:
    """Yield a dict for each estimate, as soon as the readings that it needs have arrived.

    Each item of `lines` is one line of a meter's table or, which is faster, all the whole lines that have arrived. A
    dict holds the `timestamp` in UTC, and the `aggregate`, each appliance and the `residual` in watts. With the shipped
    weights it also holds the base load, `always_on`. If the model gives probabilities, `NAME_on` is the probability
    that each appliance is running.
    """
    ended_lines = ("\n".join(piece.splitlines()) + "\n" for piece in lines)
    return _stream_text(config, ended_lines)
