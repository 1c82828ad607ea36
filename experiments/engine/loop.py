"""The loop over epochs, with a checkpoint after each, from which it resumes."""

from collections.abc import Callable
from pathlib import Path

import jax

from data_pipeline.progress import Progress, silent
from data_pipeline.windows import Windows
from experiments.engine import checkpoints, migrations
from experiments.engine.members import take
from experiments.engine.state import TrainState
from experiments.engine.trainer import History, Trainer, running_members
from experiments.engine.types import Variables


def fit(
    trainer: Trainer,
    val: Windows | None,
    folder: Path,
    pretrained: Variables | None = None,
    observe: Callable[[int, TrainState], None] | None = None,
    progress: Progress = silent,
    description: str = "Training",
) -> tuple[TrainState, History]:
    """Train until the last epoch, or until every member has stopped. A checkpoint in `folder` is resumed.

    `observe(epoch, states)` is called before the first epoch, and after each one ahead of its checkpoint.
    """
    states = trainer.init_states(pretrained)
    history: History = []
    checkpoint = checkpoints.latest(folder)
    if checkpoint:
        states, history = _restore(checkpoint, like=states)
    elif observe:
        observe(0, states)

    epochs_done = history[-1]["epoch"] if history else 0
    epochs = range(epochs_done + 1, trainer.task.recipe.epochs + 1)
    with progress(description, len(epochs) * trainer.steps) as advance:
        for epoch in epochs:
            if not len(running_members(states)):
                break
            states, rows = trainer.run_epoch(states, epoch, val, advance)
            history += rows
            if observe:
                observe(epoch, states)
            checkpoints.save_epoch(folder, epoch, states, {"history": history})
    return jax.device_get(states), history


def _restore(checkpoint: Path, like: TrainState) -> tuple[TrainState, History]:
    """The stored states and history. The hyperparameters never change in a run, so they come from `like`."""
    arrays, metadata = checkpoints.load(checkpoint)
    arrays = migrations.upgrade_train_state(arrays, metadata.get("format", 1), lambda: take(like, 0))
    states = checkpoints.arrange(arrays, like._replace(hparams={}))
    return jax.device_put(states._replace(hparams=like.hparams)), metadata["history"]
