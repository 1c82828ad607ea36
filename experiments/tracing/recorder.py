"""Gradients over the course of training. Nothing here is built unless a run asks for it."""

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


def _epoch_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("[0-9]" * 6 + ".csv"))


def remove_record(folder: Path) -> None:
    """The folder goes too, unless someone has put other files in it."""
    for path in _epoch_files(folder):
        path.unlink()
    remove_partials(folder)
    with suppress(OSError):
        folder.rmdir()


class Recorder:
    """Probes the same training batches after every epoch. A file per epoch lets the record resume with the run."""

    def __init__(self, folder: Path, model: str, task: Task, members: list[Member], windows: Windows) -> None:
        self._folder, self._model, self._members = folder, model, members
        self._probe = Probe(task, windows, BATCHES)

    def __call__(self, epoch: int, states: TrainState) -> None:
        rows = self._probe(self._model, self._members, jax.device_get(states.variables))
        write_csv(self._folder / f"{epoch:06d}.csv", rows.assign(epoch=epoch))

    def write(self, path: Path, history: pd.DataFrame) -> None:
        """Every epoch that each member trained, and the state before the first."""
        rows = pd.concat(map(read_csv, _epoch_files(self._folder)))
        last = history.groupby(["model", "seed"])["epoch"].max()
        write_csv(path, rows[rows["epoch"] <= rows.join(last.rename("last"), on=["model", "seed"])["last"]])
