"""`nilm evaluate`: score a trained run's model on other houses."""

from dataclasses import asdict, replace
from pathlib import Path

from data_pipeline import selection
from data_pipeline.errors import InputError
from data_pipeline.notes import without_repeats
from data_pipeline.progress import Progress, silent
from data_pipeline.recording import Recording
from data_pipeline.sources import data_notes
from data_pipeline.sources.house import House
from experiments.config import Evaluate
from experiments.inference import adaptation
from experiments.inference.model import Model
from experiments.runs import adapted_scoring, scoring, seen, splits, windowing
from experiments.runs.fine_tuning import shipped_seen_notes
from experiments.storage import run_folder
from experiments.storage.run_folder import Run
from experiments.storage.run_metadata import HouseSpan, RunMetadata


def evaluate(config: Evaluate, progress: Progress = silent) -> Run:
    """Score a trained run on other houses, and write the scores and a report to a run folder of their own."""
    trained = Run(config.run)
    model = Model.load(trained.file("model"))
    if not config.test:
        raise InputError("Name the houses to score with --test.")
    if config.adapt:
        adapted_scoring.check_adaptable(model)
    houses = _open_houses(config, trained.metadata, model)
    parts = _read_test_split(config, houses, model)

    seen_notes = seen.seen_notes(trained, houses, parts)
    if trained.metadata.started_from_shipped_weights:
        seen_notes += shipped_seen_notes(parts)
    notes = [
        *trained.metadata.model_notes,
        *scoring.dead_notes(model),
        *data_notes(houses, parts),
        *_period_notes(model, parts[0].period_s),
        *seen_notes,
        *([adapted_scoring.NOTE] if config.adapt else []),
    ]

    with run_folder.claim(config.out, _metadata(config, trained.metadata, parts, notes)):
        if not Run(config.out).finished:
            scoring.write_scores(config.out, model, parts, progress)
    return Run(config.out, later_notes=seen_notes)


def _open_houses(config: Evaluate, trained: RunMetadata, model: Model) -> list[House]:
    """The houses of `--data` or, without that flag, the run's own data, read as the run read them."""
    appliances = model.task.scaling.appliances
    ukdale_mains = config.ukdale_mains or trained.ukdale_mains
    fridges = config.fridges or trained.fridges
    if config.data:
        return splits.open_data(config.data, appliances, config.reading, ukdale_mains, fridges)
    paths = trained.data or splits.default_data_of(config.run)
    return splits.open_data(paths, appliances, trained.reading, ukdale_mains, fridges)


def _read_test_split(config: Evaluate, houses: list[House], model: Model) -> list[Recording]:
    scaling = model.task.scaling
    period_s = scaling.period_s if config.resample else None
    parts = splits.read_split(houses, config.test, period_s)
    selection.check_disjoint({"test": parts})
    parts = splits.with_targets(parts, scaling.appliances, "test")
    if config.edges == "drop":
        windowing.check_unpadded(model.task, parts)
    return parts


def _period_notes(model: Model, scored_period_s: float) -> list[str]:
    trained_period_s = model.task.scaling.period_s
    if scored_period_s == trained_period_s:
        return []
    return [f"The model was trained at {trained_period_s:g} s and is scored at {scored_period_s:g} s."]


def _metadata(config: Evaluate, trained: RunMetadata, parts: list[Recording], notes: list[str]) -> RunMetadata:
    """An evaluation has the model, the training split and the validation split of the trained run."""
    identity = replace(
        trained.identity,
        data=trained.identity.data | {"test": selection.fingerprint(parts)},
        labels=config.labels,
        edges=config.edges,
        evaluation=True,
        adaptation=adaptation.SETTINGS | {"fridges": trained.fridges} if config.adapt else None,
    )
    return RunMetadata(
        command=asdict(config),
        identity=identity,
        settings=trained.settings,
        data=[Path(path).resolve() for path in config.data] or trained.data,
        period_s=parts[0].period_s,
        splits=trained.splits | {"test": [HouseSpan.of(part) for part in parts]},
        notes=without_repeats(notes),
        model_notes=trained.model_notes,
    )
