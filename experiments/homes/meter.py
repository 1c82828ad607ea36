"""Reads one meter's table, resamples it to a model's period, and estimates its appliances."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from data_pipeline.conversions import DAY_S
from data_pipeline.errors import InputError
from data_pipeline.gap_filler import MAX_FILLED_S, GapFiller
from data_pipeline.hold import MAX_SILENCE_S, ZeroOrderHold
from data_pipeline.meters.options import Reading
from data_pipeline.meters.readings import Readings, naming, read_meter
from data_pipeline.recording import Recording, pieces
from experiments.engine.members import take
from experiments.homes.base_load import BaseLoad, level_of_day_w
from experiments.homes.blocks import Block, make_block, select_rows
from experiments.homes.breakdown import Breakdown, chosen_appliances
from experiments.inference import shipped
from experiments.inference.model import Model
from experiments.storage.table_files import path_text

MAX_SAMPLES = 120_000_000
# Readings that are this many times as far apart as a model's samples get a note that it will do badly on them.
_TOO_SLOW_RATIO = 1.5
# Rounding to whole periods adds at most this many samples to a stretch of readings.
_ROUNDING_SAMPLES = 3

log = logging.getLogger("nilmjax")


def first_variant(model: Model) -> Model:
    """The model with only the seeds of a sweep's first setting. Seeds can be averaged, but settings cannot."""
    variant = model.members[0].variant
    kept = [index for index, member in enumerate(model.members) if member.variant == variant]
    if len(kept) < len(model.members):
        log.warning("The run is a sweep. Its first setting is used: %s.", variant)
    members = [model.members[index] for index in kept]
    return replace(model, members=members, variables=take(model.variables, np.array(kept)))


def longest_period_s(run_model: Model | None) -> float:
    """The longest time between readings that is accepted. A run's model may allow more than the shipped weights do."""
    if run_model is None:
        return shipped.SLOW_S
    return max(shipped.SLOW_S, run_model.task.scaling.period_s)


def _most_samples(readings: Readings, period_s: float) -> int:
    """An upper bound on the number of samples that the readings give once their short gaps are filled."""
    # However far away the next reading is, a reading gives samples only while it holds and across a gap that is filled.
    hold_s = readings.hold_s or MAX_SILENCE_S
    longest_step_ms = 1000 * (hold_s + MAX_FILLED_S + _ROUNDING_SAMPLES * period_s)
    covered_ms = 0.0
    for piece in pieces(len(readings.time_ms)):
        steps_ms = np.diff(readings.time_ms[piece.start : piece.stop + 1])
        covered_ms += np.minimum(steps_ms, longest_step_ms).sum()
    return int(covered_ms / 1000 / period_s + _ROUNDING_SAMPLES)


def _resample(readings: Readings, period_s: float) -> tuple[Recording, np.ndarray]:
    """The readings as samples of this period with their short gaps filled, and whether each sample was measured."""
    capacity = _most_samples(readings, period_s)
    if capacity > MAX_SAMPLES:
        raise InputError(f"it spans more than {MAX_SAMPLES:,} samples of {period_s:g} s. Split it into several files.")
    # The system provides memory only once it is written, so the unused ends of these arrays cost nothing.
    time_ms = np.empty(capacity, np.int64)
    aggregate_w = np.empty(capacity, np.float32)
    measured = np.empty(capacity, bool)

    hold = ZeroOrderHold(period_s, readings.hold_s)
    fill_gaps = GapFiller(period_s)
    period_ms = round(period_s * 1000)
    all_pieces = pieces(len(readings.time_ms))
    count = 0
    for piece in all_pieces:
        samples = hold.feed(readings.time_ms[piece], readings.watts[piece], last=piece is all_pieces[-1])
        samples, is_measured = fill_gaps(samples)
        rows = slice(count, count + len(samples.bins))
        time_ms[rows] = samples.bins * period_ms
        aggregate_w[rows] = samples.watts
        measured[rows] = is_measured
        count = rows.stop
    if count == 0:
        raise InputError(" ".join([f"its usable readings fill no period of {period_s:g} s.", *readings.notes]))

    recording = Recording(
        house="",
        period_s=period_s,
        time_ms=time_ms[:count],
        aggregate_w=aggregate_w[:count],
        appliances=(),
        appliance_w=np.empty((count, 0)),
    )
    return recording, measured[:count]


def _describe_weights(model: Model, model_path: Path | None, causal: bool) -> str:
    origin = "shipped" if model_path is None else path_text(model_path)
    description = f"{origin}: {model.name} at {model.task.scaling.period_s:g} s"
    if model.adapted:
        description += ", adapted to a home"
    return f"{description}, causal" if causal else description


def _slow_readings_notes(readings: Readings, model: Model, model_path: Path | None) -> list[str]:
    """A note if the readings are slower than any that the model was trained on."""
    period_s = model.task.scaling.period_s
    if readings.finest_s <= _TOO_SLOW_RATIO * period_s:
        return []
    suits_its_set = shipped.set_period_s(readings.period_s, readings.finest_s) == period_s
    if suits_its_set and shipped.knows_held_readings(model_path, model):
        return []
    return [f"This model was trained at {period_s:g} s, and will do badly on slower readings like these."]


@dataclass(frozen=True)
class Meter:
    """A home's readings, together with the model that will estimate its appliances."""

    recording: Recording
    """What the model sees: the readings at its period, with their short gaps filled."""
    measured: np.ndarray
    """For each sample, False if it only fills a gap. Such a sample gets no estimate."""
    model: Model
    appliances: list[str]
    """Those of the model's appliances that the home has."""
    zone: str
    """The time zone in which times are shown and days are divided."""
    zone_name: str
    """What that zone is called on a page."""
    understood: dict[str, str]
    """How the table was read, as questions and their answers."""
    notes: list[str]

    @classmethod
    def open(
        cls,
        source: Path | pd.DataFrame | pd.Series,
        options: Reading,
        model_path: Path | None,
        causal: bool,
        appliances: Sequence[str] = (),
    ) -> "Meter":
        """Reads a table and opens its model.

        `model_path` is a run or a folder of sets of weights, and None stands for the shipped sets. Among sets, the
        readings' period and `causal` decide. `appliances` are those that the home has, and none stands for all.
        """
        if shipped.is_library(model_path):
            readings = read_meter(source, options, longest_period_s(run_model=None))
            set_period_s = shipped.set_period_s(readings.period_s, readings.finest_s, model_path)
            model = shipped.open_model(model_path, set_period_s, causal)
        else:
            # A run has one model whatever the readings' period is, and it decides how slow they may be.
            model = shipped.open_model(model_path, period_s=0, causal=causal)
            readings = read_meter(source, options, longest_period_s(model))
        model = first_variant(model)
        chosen = chosen_appliances(model, appliances)
        with naming(source):
            recording, measured = _resample(readings, model.task.scaling.period_s)

        notes = list(readings.notes)
        notes += _slow_readings_notes(readings, model, model_path)
        notes += shipped.notes(model_path, model)
        understood = readings.understood | {"Weights": _describe_weights(model, model_path, causal)}
        return cls(recording, measured, model, chosen, readings.zone, readings.zone_name, understood, notes)

    @property
    def is_causal(self) -> bool:
        """Whether the model looks only a little ahead, so that its estimates must equal those of a stream."""
        return self.model.task.settings().get("look_ahead_s") is not None

    def _base_load(self) -> BaseLoad:
        """A base load that looks ahead over the first day, unless the model is causal and so must equal a stream."""
        if self.is_causal:
            return BaseLoad()
        first_day = np.flatnonzero(self.measured[: round(DAY_S / self.recording.period_s)])
        return BaseLoad(level_of_day_w(self.recording.time_ms[first_day], self.recording.aggregate_w[first_day]))

    def estimates(self) -> Iterator[Block]:
        """The estimates for the measured samples, a block at a time and in order of time."""
        breakdown = Breakdown(self.model, self.appliances, self._base_load())
        for row_numbers, estimates in self.model.estimates(self.recording):
            seed_estimates = [take(estimates, member) for member in range(len(self.model.members))]
            rows = slice(row_numbers[0], row_numbers[-1] + 1)
            time_ms = self.recording.time_ms[rows]
            aggregate_w = self.recording.aggregate_w[rows]
            block = make_block(self.model.task.scaling.appliances, time_ms, aggregate_w, seed_estimates)
            yield from map(breakdown, select_rows(block, self.measured[rows]))
