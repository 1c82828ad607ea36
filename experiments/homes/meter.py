"""One meter's table, read and put on a model's grid, and the estimates for it."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from data_pipeline.errors import InputError
from data_pipeline.gap_filler import MAX_FILLED_S, GapFiller
from data_pipeline.hold import MAX_SILENCE_S, ZeroOrderHold
from data_pipeline.meters.options import Reading
from data_pipeline.meters.readings import Readings, naming, read_meter
from data_pipeline.recording import Recording, pieces
from experiments.engine.members import take
from experiments.inference import shipped
from experiments.inference.model import Model
from experiments.storage.table_files import path_text

MAX_SAMPLES = 120_000_000
Columns = dict[str, np.ndarray]
log = logging.getLogger("nilmjax")


def one_variant(model: Model) -> Model:
    """Seeds are averaged, but the settings of a sweep are different models."""
    first = model.members[0].variant
    kept = [at for at, member in enumerate(model.members) if member.variant == first]
    if len(kept) < len(model.members):
        log.warning("The run is a sweep. Its first setting is used: %s.", first)
    return replace(model, members=[model.members[at] for at in kept], variables=take(model.variables, np.array(kept)))


def columns(model: Model, time_ms: np.ndarray, aggregate_w: np.ndarray, seeds: Sequence[Columns]) -> Columns:
    """The output's columns, from each seed's estimates. The probabilities come last, where a model has them."""
    mean = seeds[0] if len(seeds) == 1 else {name: np.mean([own[name] for own in seeds], axis=0) for name in seeds[0]}
    names, watts = model.task.scaling.appliances, mean["appliances"]
    residual_w = mean["residual"] if "residual" in mean else np.maximum(aggregate_w - watts.sum(axis=1), 0)
    found = {"timestamp": time_ms, "aggregate": aggregate_w, **dict(zip(names, watts.T, strict=True))}
    chances = dict(zip((f"{name}_on" for name in names), mean["on"].T, strict=True)) if "on" in mean else {}
    return found | {"residual": residual_w} | chances


def only(measured: np.ndarray, block: Columns) -> Iterator[Columns]:
    """The block's measured rows, if it has any."""
    if measured.any():
        yield block if measured.all() else {name: values[measured] for name, values in block.items()}


def _on_grid(readings: Readings, period_s: float) -> tuple[Recording, np.ndarray]:
    """The samples with short gaps filled, and which of them were measured."""
    parts = pieces(len(readings.time_ms))
    longest_ms = 1000 * ((readings.hold_s or MAX_SILENCE_S) + MAX_FILLED_S + 3 * period_s)
    steps_ms = (np.diff(readings.time_ms[part.start : part.stop + 1]) for part in parts)
    most = int(sum(np.minimum(steps, longest_ms).sum() for steps in steps_ms) / 1000 / period_s + 3)
    if most > MAX_SAMPLES:
        raise InputError(f"it spans more than {MAX_SAMPLES:,} samples of {period_s:g} s. Split it into several files.")
    # Memory that is never written is never taken, so room for the most costs nothing.
    grid_ms, aggregate_w, measured = (np.empty(most, kind) for kind in (np.int64, np.float32, bool))
    hold, fill_gaps = ZeroOrderHold(period_s, readings.hold_s), GapFiller(period_s)
    filled = 0
    for part in parts:
        samples, real = fill_gaps(hold.feed(readings.time_ms[part], readings.watts[part], last=part is parts[-1]))
        rows = slice(filled, filled + len(samples.bins))
        grid_ms[rows], aggregate_w[rows], measured[rows] = samples.bins * round(period_s * 1000), samples.watts, real
        filled = rows.stop
    if not filled:
        raise InputError(" ".join([f"its usable readings fill no period of {period_s:g} s.", *readings.notes]))
    recording = Recording("", period_s, grid_ms[:filled], aggregate_w[:filled], (), np.empty((filled, 0)))
    return recording, measured[:filled]


@dataclass(frozen=True)
class Meter:
    """`recording` is what the model sees. Only its `measured` samples get estimates."""

    recording: Recording
    measured: np.ndarray
    model: Model
    zone: str
    zone_name: str
    understood: dict[str, str]
    notes: list[str]

    @classmethod
    def open(cls, source: Path | pd.DataFrame | pd.Series, flags: Reading, path: Path | None, causal: bool) -> "Meter":
        """`path` is a run, or a folder of sets of weights. Without it, the shipped sets serve."""
        own = None if shipped.is_library(path) else shipped.open_model(path, 0, causal)
        readings = read_meter(source, flags, max(shipped.SLOW_S, own.task.scaling.period_s if own else 0))
        model = one_variant(own or shipped.open_model(path, readings.finest_s, causal))
        period_s = model.task.scaling.period_s
        with naming(source):
            recording, measured = _on_grid(readings, period_s)
        notes = list(readings.notes)
        if readings.finest_s > 1.5 * period_s:
            notes.append(f"This model was trained at {period_s:g} s, and will do badly on slower readings like these.")
        name = f"{'shipped' if path is None else path_text(path)}: {model.name} at {period_s:g} s" + ", causal" * causal
        understood = readings.understood | {"Weights": name}
        notes += shipped.notes(path, model)
        return cls(recording, measured, model, readings.zone, readings.zone_name, understood, notes)

    def estimates(self) -> Iterator[Columns]:
        """In order of time, a block at a time."""
        seeds = [self.model.estimates(self.recording, member) for member in range(len(self.model.members))]
        for blocks in zip(*seeds, strict=True):
            rows = slice(blocks[0][0][0], blocks[0][0][-1] + 1)
            found = [outputs for _, outputs in blocks]
            block = columns(self.model, self.recording.time_ms[rows], self.recording.aggregate_w[rows], found)
            yield from only(self.measured[rows], block)
