"""A plan to a trained model and its run folder."""

import logging
from contextlib import nullcontext, suppress
from dataclasses import asdict, replace
from pathlib import Path

import jax
import numpy as np
import pandas as pd

from data_pipeline.errors import InputError
from data_pipeline.notes import NoteKind, kinds_of
from experiments.engine import checkpoints
from experiments.engine.hosts import wait_for_hosts
from experiments.engine.loop import fit
from experiments.engine.members import take
from experiments.engine.state import TrainState
from experiments.engine.trainer import History, Trainer
from experiments.inference.dead_outputs import dead_output_notes
from experiments.inference.model import Model, member_label
from experiments.progress import Progress, silent
from experiments.runs import scoring, sketches
from experiments.runs.plan import Plan
from experiments.setting_values import to_json
from experiments.storage import run_folder
from experiments.storage.run_folder import Run
from experiments.storage.run_metadata import HouseSpan, RunMetadata
from experiments.tracing.recorder import Recorder, remove_record

log = logging.getLogger("nilmjax")


def _named(planned: Plan, stage: str, states: TrainState, rows: History) -> History:
    named = []
    for row in rows:
        member = planned.members[row["member"]]
        who = {
            "model": member_label(planned.config.model_name, member.variant),
            "seed": member.seed,
            "stage": stage,
        }
        kept = {"kept": bool(states.best_epoch[row["member"]] == row["epoch"])}
        named.append(who | {name: value for name, value in row.items() if name != "member"} | kept)
    return named


def _fit(planned: Plan, out: Path, progress: Progress) -> Model:
    config, source = planned.config, planned.source
    pretrained = source.variables(planned.task, planned.members) if source else None
    history: History = []
    for stage, task in [
        ("pretraining", None if source else planned.task.recipe.pretraining(planned.task)),
        ("training", planned.task),
    ]:
        if task is None:
            continue
        trainer = Trainer(task, planned.members, planned.windows("train", task), config.members_at_once)
        recorder = None
        if config.trace_gradients and stage == "training" and jax.process_index() == 0:
            recorder = Recorder(
                out / "checkpoints" / "gradients", config.model_name, task, planned.members, trainer.train
            )
        description = f"{stage.capitalize()} {config.model_name}"
        val = planned.windows("val", task) if planned.splits["val"] else None
        states, rows = fit(trainer, val, out / "checkpoints" / stage, pretrained, recorder, progress, description)
        pretrained, history = states.best_variables, history + _named(planned, stage, states, rows)
        if recorder:
            recorder.write(out / "gradients.csv", pd.DataFrame(_named(planned, stage, states, rows)))
    usable = np.flatnonzero(states.best_epoch)
    if not len(usable):
        raise InputError("Every seed's loss stopped being finite in the first epoch. Try a lower learning_rate.")
    return Model(
        config.model_name,
        planned.task,
        [planned.members[i] for i in usable],
        take(states.best_variables, usable),
        history,
    )


def _remove_checkpoints(out: Path) -> None:
    for stage in ("pretraining", "training"):
        checkpoints.remove_epochs(out / "checkpoints" / stage)
    remove_record(out / "checkpoints" / "gradients")
    with suppress(OSError):
        (out / "checkpoints").rmdir()


def _initial_metadata(planned: Plan, out: Path) -> RunMetadata:
    """What `config.json` holds when the run begins."""
    earlier_run = planned.source.run if planned.source else None
    notes = list(planned.notes)
    if not planned.splits["test"]:
        scored = "validation data." if planned.splits["val"] else "training data, which flatter the model."
        notes.append(f"No test house: the scores are those of the {scored}")
    spans = {}
    for split, parts in planned.splits.items():
        spans[split] = [HouseSpan.of(part) for part in parts]
    return RunMetadata(
        command=asdict(planned.config) | {"out": out},
        identity=planned.identity(),
        settings=to_json(planned.task.settings()),
        data=[Path(path).resolve() for path in planned.config.data],
        period_s=planned.task.scaling.period_s,
        splits=spans,
        fine_tuned_from=earlier_run.path.resolve() if earlier_run else None,
        notes=notes,
        # Whether the scored samples were unseen says nothing about the model's use on other data.
        model_notes=[note for note in planned.notes if NoteKind.NOT_UNSEEN not in kinds_of(note)],
    )


def _trained_model(planned: Plan, out: Path, progress: Progress) -> Model:
    """The folder's model, which is trained first if it is not there yet."""
    training = planned.splits["train"]
    if (out / "model").exists():
        model = Model.load(out / "model")
        return replace(model, dead_notes=dead_output_notes(model, training)) if model.dead_notes is None else model
    for note in [*planned.notes, *planned.resuming_notes]:
        log.warning(note)
    model = _fit(planned, out, progress)
    replace(model, dead_notes=dead_output_notes(model, training)).save(out / "model")
    # The scores are those of the model as it was stored.
    return Model.load(out / "model")


def run_plan(planned: Plan, out: Path, progress: Progress = silent) -> Run:
    is_first_host = jax.process_index() == 0
    with run_folder.claim(out, _initial_metadata(planned, out)) if is_first_host else nullcontext():
        wait_for_hosts("claimed")
        model = _trained_model(planned, out, progress)
        dead_notes = scoring.dead_notes(model)
        wait_for_hosts("trained")
        if is_first_host:
            _remove_checkpoints(out)
        if is_first_host and not Run(out).finished:
            run_folder.add_notes(out, [*planned.resuming_notes, *dead_notes], model_notes=dead_notes)
            sketches.write_sketches(out, planned.splits)
            scoring.write_scores(out, model, run_folder.scored_split(planned.splits), progress)
    wait_for_hosts("scored")
    return Run(out, later_notes=[*planned.resuming_notes, *dead_notes])
