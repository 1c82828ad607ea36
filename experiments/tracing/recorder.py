"""Recording each loss term's gradients over the course of training, for `--trace-gradients`."""

from contextlib import suppress
from pathlib import Path

import jax
import pandas as pd

from data_pipeline.windows import Windows
from experiments.engine.members import Member
from experiments.engine.state import TrainState
from experiments.engine.task import Task
from experiments.storage.table_files import read_csv, write_csv
from experiments.storage.writing import remove_partials
from experiments.tracing.probe import Probe

BATCHES = 2
"""How many training batches are probed after each epoch."""

_EPOCH_DIGITS = 6


class Recorder:
    """Probes the same training batches before the first epoch and after every one.

    Each epoch's rows go to a file of their own in `folder`, so that the record survives when a run is resumed.
    """

    def __init__(self, folder: Path, model_name: str, task: Task, members: list[Member], windows: Windows) -> None:
        self._folder = folder
        self._model_name = model_name
        self._members = members
        self._probe = Probe(task, windows, BATCHES)

    def __call__(self, epoch: int, states: TrainState) -> None:
        """Record the gradients at these states. Epoch 0 is the state before any training."""
        rows = self._probe(self._model_name, self._members, jax.device_get(states.variables))
        write_csv(self._folder / f"{epoch:0{_EPOCH_DIGITS}d}.csv", rows.assign(epoch=epoch))

    def write(self, path: Path, history: pd.DataFrame) -> None:
        """Join the epochs' files into one CSV file, without the epochs that came after a member had stopped."""
        rows = pd.concat([read_csv(file) for file in _epoch_files(self._folder)], ignore_index=True)
        last_epochs = history.groupby(["model", "seed"])["epoch"].max().rename("last_epoch")
        last_epoch_of_row = rows.join(last_epochs, on=["model", "seed"])["last_epoch"]
        write_csv(path, rows[rows["epoch"] <= last_epoch_of_row])


def remove_record(folder: Path) -> None:
    """Remove a recorder's files. The folder goes too, unless someone has put other files in it."""
    for path in _epoch_files(folder):
        path.unlink()
    remove_partials(folder)
    with suppress(OSError):
        folder.rmdir()


def _epoch_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("[0-9]" * _EPOCH_DIGITS + ".csv"))
