"""`nilm train`: a plan to a trained model and its run folder."""

import logging
import shutil
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path

import jax
import numpy as np
import pandas as pd

from data_pipeline.errors import InputError
from experiments.config import Train
from experiments.engine.devices import join_hosts, wait_for_hosts
from experiments.engine.loop import History, Trainer, fit
from experiments.engine.members import take
from experiments.engine.state import State
from experiments.inference.model import Model, member_label
from experiments.progress import Progress, silent
from experiments.runs import folder
from experiments.runs.folder import Run
from experiments.runs.plan import Plan, plan
from experiments.runs.scoring import write_scores
from experiments.tracing.recorder import Recorder

log = logging.getLogger("nilmjax")


def _named(planned: Plan, stage: str, states: State, rows: History) -> History:
    named = []
    for row in rows:
        member = planned.members[row["member"]]
        who = {
            "model": member_label(planned.config.model, member.variant),
            "seed": member.seed,
            "stage": stage,
        }
        kept = {"kept": bool(states.best_epoch[row["member"]] == row["epoch"])}
        named.append(who | {name: value for name, value in row.items() if name != "member"} | kept)
    return named


def _fit(planned: Plan, out: Path, progress: Progress) -> Model:
    config, source = planned.config, planned.source
    pretrained = source.variables(planned.task, len(planned.members)) if source else None
    history: History = []
    for stage, task in [("pretraining", None if source else planned.task.pretraining()), ("training", planned.task)]:
        if task is None:
            continue
        trainer = Trainer(task, planned.members, planned.windows("train", task), config.members_at_once)
        recorder = None
        if config.trace_gradients and stage == "training" and jax.process_index() == 0:
            recorder = Recorder(out / "checkpoints" / "gradients", config.model, task, planned.members, trainer.train)
        description = f"{stage.capitalize()} {config.model}"
        val = planned.windows("val", task) if planned.splits["val"] else None
        states, rows = fit(trainer, val, out / "checkpoints" / stage, pretrained, recorder, progress, description)
        pretrained, history = states.best, history + _named(planned, stage, states, rows)
        if recorder:
            recorder.write(out / "gradients.csv", pd.DataFrame(_named(planned, stage, states, rows)))
    usable = np.flatnonzero(states.best_epoch)
    if not len(usable):
        raise InputError("Every seed's loss stopped being finite in the first epoch. Try a lower learning_rate.")
    return Model(config.model, planned.task, [planned.members[i] for i in usable], take(states.best, usable), history)


def run_plan(planned: Plan, out: Path, progress: Progress = silent) -> Run:
    scored = "validation data." if planned.splits["val"] else "training data, which flatter the model."
    unscored = [] if planned.splits["test"] else [f"No test house: the scores are those of the {scored}"]
    stored = {
        "command": asdict(planned.config) | {"out": out},
        "identity": planned.identity(),
        "data": [Path(path).resolve() for path in planned.config.data],
        "period_s": planned.task.scaling.period_s,
        "splits": {role: folder.describe(parts) for role, parts in planned.splits.items()},
        "model_notes": planned.notes,
        "notes": planned.notes + unscored,
    }
    first = jax.process_index() == 0
    with folder.claim(out, stored) if first else nullcontext():
        wait_for_hosts("claimed")
        if not (out / "model").exists():
            for note in planned.notes:
                log.warning(note)
            _fit(planned, out, progress).save(out / "model")
        model = Model.load(out / "model")
        if first:
            shutil.rmtree(out / "checkpoints", ignore_errors=True)
        if first and not Run(out).finished:
            write_scores(out, model, folder.scored_split(planned.splits), progress)
    wait_for_hosts("scored")
    return Run(out)


def train(config: Train, progress: Progress = silent) -> Run:
    """Train and score a model. A folder that holds this same run is resumed, or returned if it is finished."""
    if config.hosts:
        join_hosts(config.hosts)
    return run_plan(plan(config), Path(config.out), progress)
