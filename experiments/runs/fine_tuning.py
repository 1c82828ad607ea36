"""Going on from trained weights."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import jax
import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.notes import Note, NoteKind
from data_pipeline.recording import Recording
from data_pipeline.scaling import Scaling
from data_pipeline.sources.house import House
from experiments.config import Train
from experiments.engine.members import Member, take
from experiments.engine.task import Task
from experiments.engine.types import Variables
from experiments.inference import shipped
from experiments.inference.model import Model
from experiments.runs import seen
from experiments.storage.run_folder import Run, is_run_folder
from experiments.storage.table_files import path_text

# These say how a model is trained. Every other setting shapes its network, and so stays as it was.
_RECIPE = ("learning_rate", "epochs", "batch_size", "steps_per_epoch", "augmentation", "precision", "val_stride")


def shipped_seen_notes(scored: Sequence[Recording]) -> list[str]:
    if any(part.house.partition("/")[0] in shipped.DATASETS for part in scored):
        return [
            Note("Not a test on unseen houses: the shipped weights trained on REFIT and UK-DALE.", NoteKind.NOT_UNSEEN)
        ]
    return []


@dataclass(frozen=True)
class Source:
    """The model that a run starts from. The variants of a sweep are different models, and are never mixed."""

    model: Model
    path: Path | None
    """The checkpoint, unless it is a shipped one."""
    variant: str | None
    """The one variant that all members start from. Without one, each starts from the variant of its own name."""

    @classmethod
    def open(cls, config: Train, members: Sequence[Member], own_period_s: float, causal: bool) -> "Source":
        path = None if str(config.fine_tune) == "shipped" else Path(str(config.fine_tune))
        checkpoint = shipped.locate(path, config.period_s or own_period_s, causal and shipped.is_library(path))
        model = Model.load(checkpoint)
        if model.name != config.model_name:
            raise InputError(f"--fine-tune {config.fine_tune} holds {model.name}, so train {model.name}.")
        if config.period_s not in (None, model.task.scaling.period_s):
            raise InputError(f"Those weights are for {model.task.scaling.period_s:g} s. Leave --period-s out.")
        has_every_variant = {member.variant for member in members} <= {member.variant for member in model.members}
        return cls(model, path and checkpoint, None if has_every_variant else model.members[0].variant)

    @property
    def is_sweep(self) -> bool:
        return len({member.variant for member in self.model.members}) > 1

    @property
    def run(self) -> Run | None:
        """A model lies in its run, and a set of weights beside the folder of its run."""
        if self.path is None:
            return None
        folders = (self.path.parent / "runs" / self.path.name, self.path.parent)
        return next((Run(folder) for folder in folders if is_run_folder(folder)), None)

    def notes(self, houses: Sequence[House], scored: Sequence[Recording]) -> list[str]:
        """Where the weights came from, and whether they have seen the samples that will be scored."""
        if self.path is None:
            return ["Fine-tuned from the shipped weights.", *shipped_seen_notes(scored)]
        if self.run is None:
            notes = [f"Fine-tuned from {path_text(self.path)}, which does not record its training houses."]
        else:
            notes = [f"Fine-tuned from {path_text(self.run.path)}."]
            notes += seen.seen_notes(self.run, houses, scored, "the earlier model's")
        if self.is_sweep and self.variant is None:
            notes.append("The earlier run is a sweep. Each setting starts from its own weights there.")
        elif self.is_sweep:
            notes.append(f"The earlier run is a sweep. Its first setting is used: {self.variant}.")
        return notes

    def task(self, fresh: Task) -> Task:
        recipe = {name: value for name, value in fresh.settings().items() if name in _RECIPE}
        hparams = self.model.members[0].hparams if self.is_sweep and self.variant is not None else {}
        task = self.model.task.with_settings(hparams | recipe)
        return replace(task, recipe=task.recipe.for_fine_tuning())

    def scaling(self, measured: Scaling) -> Scaling:
        """A network that standardises must go on doing it as it learnt to."""
        own = self.model.task.scaling
        if self.model.task.recipe.takes_new_appliances:
            return measured
        if list(own.appliances) != list(measured.appliances):
            raise InputError(f"Fine-tuning {self.model.name} needs --appliances {' '.join(own.appliances)}.")
        return replace(own, threshold_w=measured.threshold_w)

    def check(self, task: Task) -> None:
        same_appliances = replace(task, scaling=self.model.task.scaling)
        fresh = jax.eval_shape(same_appliances.init, jax.random.key(0))
        if jax.tree.map(np.shape, fresh) != jax.tree.map(np.shape, take(self.model.variables, 0)):
            raise InputError("--set changes the network's shape, so the weights of --fine-tune do not fit it.")

    def _starts(self, members: Sequence[Member]) -> list[int]:
        """For each member, the source's member that it starts from. A variant's seeds take the source's in turn."""
        starts = []
        for _, seeds in groupby(members, key=lambda member: member.variant):
            for place, member in enumerate(seeds):
                variant = member.variant if self.variant is None else self.variant
                choices = [index for index, earlier in enumerate(self.model.members) if earlier.variant == variant]
                starts.append(choices[place % len(choices)])
        return starts

    def variables(self, task: Task, members: Sequence[Member]) -> Variables:
        """The weights to start from, stacked over `members`."""
        had = list(self.model.task.scaling.appliances)
        columns = [had.index(name) if name in had else -1 for name in task.scaling.appliances]
        weights = take(self.model.variables, np.array(self._starts(members)))
        return weights | {"columns": np.tile(columns, (len(members), 1))}

    def digest(self) -> str:
        """Names the starting point. Of a sweep, that includes which variant is taken."""
        weights = b"".join(leaf.tobytes() for leaf in jax.tree.leaves(self.model.stored_variables))
        choice = repr(self.variant).encode() if self.is_sweep else b""
        return hashlib.sha256(weights + choice).hexdigest()[:32]
