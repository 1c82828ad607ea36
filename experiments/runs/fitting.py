"""Training a plan's members with the engine: pre-training if the model has any, and then the training itself."""

from contextlib import suppress
from pathlib import Path

import jax
import numpy as np
import pandas as pd

from data_pipeline.errors import InputError
from data_pipeline.progress import Progress
from experiments.engine import checkpoints
from experiments.engine.loop import fit
from experiments.engine.members import take
from experiments.engine.state import TrainState
from experiments.engine.task import Task
from experiments.engine.trainer import History, Trainer
from experiments.engine.types import Variables
from experiments.inference.model import Model, member_label
from experiments.runs.plan import Plan
from experiments.tracing.recorder import Recorder, remove_record

# While a run trains, this folder in it holds one folder for each stage, and one for the traced gradients.
_CHECKPOINTS = "checkpoints"
_PRETRAINING = "pretraining"
_TRAINING = "training"
_GRADIENTS = "gradients"


def fit_model(planned: Plan, out: Path, progress: Progress) -> Model:
    """Train every member, going on from any checkpoints in the run folder `out`. Each keeps its best epoch."""
    task = planned.task
    pretraining_task = task.recipe.pretraining(task)
    starting_weights = None
    history: History = []
    if planned.pretrained:
        starting_weights = planned.pretrained.variables(task, planned.members)
    elif pretraining_task:
        states, history = _fit_stage(planned, _PRETRAINING, pretraining_task, None, out, progress)
        starting_weights = states.best_variables

    states, training_history = _fit_stage(planned, _TRAINING, task, starting_weights, out, progress)

    # Epochs count from 1, so a member whose best epoch is 0 never finished one with a finite loss.
    usable = np.flatnonzero(states.best_epoch)
    if len(usable) == 0:
        raise InputError("Every seed's loss stopped being finite in the first epoch. Try a lower learning_rate.")
    members = [planned.members[index] for index in usable]
    return Model(
        name=planned.config.model_name,
        task=task,
        members=members,
        variables=take(states.best_variables, usable),
        history=history + training_history,
        only_simulated=planned.only_simulated,
    )


def _fit_stage(
    planned: Plan, stage: str, task: Task, starting_weights: Variables | None, out: Path, progress: Progress
) -> tuple[TrainState, History]:
    """The members' final states, and the stage's rows of `history.csv`."""
    config = planned.config
    train_windows = planned.windows("train", task)
    val_windows = planned.windows("val", task) if planned.validates else None
    recorder = None
    if config.trace_gradients and stage == _TRAINING and jax.process_index() == 0:
        recorder = Recorder(out / _CHECKPOINTS / _GRADIENTS, config.model_name, task, planned.members, train_windows)

    states, engine_history = fit(
        Trainer(task, planned.members, train_windows, config.members_at_once),
        val_windows,
        folder=out / _CHECKPOINTS / stage,
        pretrained=starting_weights,
        observe=recorder,
        progress=progress,
        description=f"{stage.capitalize()} {config.model_name}",
    )

    history = _with_names(engine_history, planned, stage, states)
    if recorder:
        recorder.write(out / "gradients.csv", pd.DataFrame(history))
    return states, history


def _with_names(engine_history: History, planned: Plan, stage: str, states: TrainState) -> History:
    """The engine knows a member by its index. These rows give its model and seed, and say which epoch was kept."""
    history = []
    for engine_row in engine_history:
        measurements = dict(engine_row)
        index = measurements.pop("member")
        member = planned.members[index]
        row = {
            "model": member_label(planned.config.model_name, member.variant),
            "seed": member.seed,
            "stage": stage,
            **measurements,
            "kept": bool(states.best_epoch[index] == engine_row["epoch"]),
        }
        history.append(row)
    return history


def remove_checkpoints(out: Path) -> None:
    """Remove what a run needed for resuming, once its model is saved. Files that someone else put there stay."""
    for stage in (_PRETRAINING, _TRAINING):
        checkpoints.remove_epochs(out / _CHECKPOINTS / stage)
    remove_record(out / _CHECKPOINTS / _GRADIENTS)
    with suppress(OSError):
        (out / _CHECKPOINTS).rmdir()
