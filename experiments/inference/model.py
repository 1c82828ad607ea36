"""A trained model: its task, its members and their best weights."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from flax.traverse_util import unflatten_dict

from data_pipeline.appliances import canonical
from data_pipeline.errors import InputError
from data_pipeline.inference_windows import InferenceWindows
from data_pipeline.recording import Recording
from data_pipeline.scaling import Scaling
from experiments.engine import checkpoints
from experiments.engine.forward import Forward
from experiments.engine.members import Member, take
from experiments.engine.task import Task, Variables
from experiments.formats import check_format, former_settings
from experiments.progress import Progress, silent
from experiments.tasks import task_named


def member_label(model: str, variant: str) -> str:
    return f"{model}[{variant}]" if variant else model


@dataclass(frozen=True)
class Model:
    """`variables` is stacked over members. `history` says how each one trained."""

    name: str
    task: Task
    members: list[Member]
    variables: Variables
    history: list[dict[str, Any]]
    dead_notes: list[str] | None = None
    """Notes on the outputs that are dead on the training data. Formats 1 and 2 did not look for any."""

    def save(self, path: str | Path) -> None:
        path = Path(path)
        if path.exists() and not checkpoints.is_checkpoint(path):
            raise InputError(f"{path} holds something other than a model. Choose another name.")
        metadata = {
            "model": self.name,
            "settings": self.task.settings(),
            "scaling": asdict(self.task.scaling),
            "members": [asdict(member) for member in self.members],
            "history": self.history,
            "dead_notes": self.dead_notes,
        }
        checkpoints.save(path, self.variables, metadata)

    @classmethod
    def load(cls, path: str | Path) -> "Model":
        arrays, metadata = checkpoints.load(Path(path))
        check_format(Path(path), metadata)
        try:
            name, scaling = metadata["model"], Scaling(**metadata["scaling"])
            settings = former_settings(name, metadata["format"]) | metadata["settings"]
            task = task_named(name).with_settings(settings | {"scaling": scaling})
            members = [Member(**member) for member in metadata["members"]]
            variables = unflatten_dict({key: array.astype(np.float32) for key, array in arrays.items()}, sep="/")
            model = cls(name, task, members, variables, metadata["history"], metadata.get("dead_notes"))
            whole = all(len(array) == len(members) and np.isfinite(array).all() for array in arrays.values())
            # Appliances' names go into headings and file names.
            plain = all(name == canonical(name) for name in scaling.appliances) and 0 < scaling.period_s <= 3600
        except (KeyError, TypeError, AttributeError):
            whole = plain = False
        if not (whole and plain):
            raise InputError(
                f"The model {path} is damaged: its settings or weights are not a model's. Restore it from a copy."
            )
        return model

    @cached_property
    def forward(self) -> Forward:
        return Forward(self.task, estimates=True)

    def own(self, member: int) -> tuple[Variables, dict[str, Any]]:
        """One member's weights and traced settings."""
        return take(self.variables, member), self.members[member].traced(self.task)

    def estimates(
        self, recording: Recording, member: int, pad: bool = True, as_published: bool = False
    ) -> Iterator[tuple[np.ndarray, dict[str, np.ndarray]]]:
        """Rows and their estimates, in order and a few windows at a time, so that memory does not grow with length.

        Padded windows are aligned to absolute time. With `as_published`, a model that predicts its whole window has
        them counted from each segment's start, as the GRU+BERT paper scores it.
        """
        geometry = self.task.geometry
        from_segment_start = as_published and geometry.span == geometry.length
        windows = InferenceWindows(recording, geometry, pad, not from_segment_start, self.task.windows_joined)
        for index, outputs in self.forward.batches(*self.own(member), windows.inputs, len(windows)):
            rows, inside = windows.predicted(index)
            flat = {name: np.reshape(values, (-1, *values.shape[2:])) for name, values in outputs.items()}
            yield rows, flat if inside.all() else take(flat, np.flatnonzero(inside))

    def predict(
        self, recordings: Sequence[Recording], pad: bool = True, progress: Progress = silent, as_published: bool = False
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each recording, the rows predicted and the watts there: [members, rows, appliances]."""
        results = []
        with progress("Predicting", sum(map(len, recordings)) * len(self.members)) as advance:
            for recording in recordings:
                watts = np.empty((len(self.members), len(recording), len(self.task.scaling.appliances)), np.float32)
                rows = np.empty(len(recording), np.int64)
                for member, own_w in enumerate(watts):
                    done = 0
                    for block, found in self.estimates(recording, member, pad, as_published):
                        place = slice(done, done := done + len(block))
                        rows[place], own_w[place] = block, found["appliances"]
                        advance(len(block))
                results.append((rows[:done], watts[:, :done]))
        return results
