"""A trained model: its task, its members and their best weights."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax.traverse_util import unflatten_dict

from data_pipeline.recording import Recording
from data_pipeline.scaling import Scaling
from data_pipeline.windows import Cover
from experiments.engine import checkpoints
from experiments.engine.forward import Forward
from experiments.engine.members import Member, take
from experiments.engine.task import Task, Variables
from experiments.progress import Progress, silent
from experiments.runs.folder import FORMAT, check_format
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

    def save(self, path: Path) -> None:
        facts = {
            "format": FORMAT,
            "model": self.name,
            "settings": self.task.settings(),
            "scaling": asdict(self.task.scaling),
            "members": [asdict(member) for member in self.members],
            "history": self.history,
        }
        checkpoints.save(path, self.variables, facts)

    @classmethod
    def load(cls, path: Path) -> "Model":
        arrays, facts = checkpoints.load(path)
        check_format(path, facts)
        task = task_named(facts["model"]).with_settings(facts["settings"] | {"scaling": Scaling(**facts["scaling"])})
        members = [Member(**member) for member in facts["members"]]
        return cls(facts["model"], task, members, unflatten_dict(arrays, sep="/"), facts["history"])

    def predict(
        self, recordings: Sequence[Recording], pad: bool = True, progress: Progress = silent
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each recording, the rows predicted and the watts there: [members, rows, appliances]."""
        forward, appliances = Forward(self.task), len(self.task.scaling.appliances)
        covers = [Cover(recording.segments, self.task.geometry, pad) for recording in recordings]
        results = []
        with progress("Predicting", sum(map(len, covers)) * len(self.members)) as advance:
            for recording, cover in zip(recordings, covers, strict=True):
                watts = np.empty((len(self.members), len(cover.rows), appliances), np.float32)
                for index, member in enumerate(self.members if len(cover) else []):
                    numbers = jax.tree.map(np.float32, self.task.numbers() | member.numbers)
                    inputs = partial(cover.inputs, recording.aggregate_w)
                    outputs = forward(take(self.variables, index), numbers, inputs, len(cover), advance)
                    watts[index] = np.asarray(self.task.watts(outputs))[cover.inside]
                results.append((cover.rows, watts))
        return results
