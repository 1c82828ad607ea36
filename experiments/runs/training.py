"""Carrying out a plan: claim the run folder, train the model, and score it.

Each step is skipped if the folder already holds its result, so a run that was stopped at any point can be resumed.
"""

import logging
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path

import jax

from data_pipeline.notes import NoteKind, kinds_of
from data_pipeline.progress import Progress, silent
from experiments.engine.hosts import wait_for_hosts
from experiments.inference.dead_outputs import dead_output_notes
from experiments.inference.model import Model
from experiments.runs import earlier, fitting, scoring, sketches
from experiments.runs.plan import Plan
from experiments.setting_values import to_json
from experiments.storage import run_folder
from experiments.storage.run_folder import Run
from experiments.storage.run_metadata import HouseSpan, RunMetadata

log = logging.getLogger("nilmjax")


def run_plan(planned: Plan, out: Path, progress: Progress = silent) -> Run:
    """Train and score a plan in the folder `out`. With several hosts, all of them train and the first one writes."""
    is_first_host = jax.process_index() == 0
    claim = run_folder.claim(out, _initial_metadata(planned, out)) if is_first_host else nullcontext()
    with claim:
        wait_for_hosts("claimed")
        planned = earlier.with_note_on_augmentation(planned, out)
        model = _trained_model(planned, out, progress)
        wait_for_hosts("trained")

        dead_notes = scoring.dead_notes(model)
        later_notes = [*planned.resuming_notes, *dead_notes]
        if is_first_host:
            fitting.remove_checkpoints(out)
        if is_first_host and not Run(out).finished:
            run_folder.add_notes(out, later_notes, model_notes=dead_notes)
            sketches.write_sketches(out, planned.splits)
            scored = planned.scored_sample or run_folder.scored_split(planned.splits)
            scoring.write_scores(out, model, scored, progress)
    wait_for_hosts("scored")
    return Run(out, later_notes)


def _trained_model(planned: Plan, out: Path, progress: Progress) -> Model:
    """The folder's model, which is trained and saved first if it is not there yet."""
    path = out / "model"
    if not path.exists():
        for note in [*planned.notes, *planned.resuming_notes]:
            log.warning(note)
        model = fitting.fit_model(planned, out, progress)
        _checked_for_dead_outputs(model, planned).save(path)
    # The model is always read back, so that the scores are those of the weights as they were stored.
    model = Model.load(path)
    if model.dead_notes is None:
        # The releases of formats 1 and 2 did not look for dead outputs.
        return _checked_for_dead_outputs(model, planned)
    return model


def _checked_for_dead_outputs(model: Model, planned: Plan) -> Model:
    return replace(model, dead_notes=dead_output_notes(model, planned.splits["train"]))


def _initial_metadata(planned: Plan, out: Path) -> RunMetadata:
    """What `config.json` holds when the run begins."""
    spans = {}
    for split, parts in planned.splits.items():
        spans[split] = [HouseSpan.of(part) for part in parts]
    pretrained_run = planned.pretrained.run if planned.pretrained else None
    return RunMetadata(
        command=asdict(planned.config) | {"out": out},
        identity=planned.identity(),
        settings=to_json(planned.task.settings()),
        data=[Path(path).resolve() for path in planned.config.data],
        period_s=planned.task.scaling.period_s,
        splits=spans,
        fine_tuned_from=pretrained_run.path.resolve() if pretrained_run else None,
        notes=planned.notes + _scored_split_notes(planned),
        # Whether the scored samples were unseen says nothing about the model's use on other data.
        model_notes=[note for note in planned.notes if NoteKind.NOT_UNSEEN not in kinds_of(note)],
    )


def _scored_split_notes(planned: Plan) -> list[str]:
    if planned.splits["test"]:
        return []
    if planned.splits["val"]:
        return ["No test house: the scores are those of the validation data."]
    return ["No test house: the scores are those of the training data, which flatter the model."]
