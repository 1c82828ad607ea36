"""Starting a run from trained weights, as `--fine-tune` does."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import jax
import numpy as np

from data_pipeline import selection
from data_pipeline.errors import InputError
from data_pipeline.notes import Note, NoteKind, kinds_of
from data_pipeline.recording import Recording
from data_pipeline.sources import eco, tracebase
from data_pipeline.sources.house import House
from data_pipeline.sources.kinds import kinds_of_targets
from experiments.config import Train
from experiments.engine.members import Member, take
from experiments.engine.task import Task
from experiments.engine.types import Variables
from experiments.inference import shipped
from experiments.inference.model import Model
from experiments.runs import seen
from experiments.storage.run_folder import Run, is_run_folder
from experiments.storage.table_files import path_text

# These settings go back to the model's defaults. Every other one stays as it was in the pretrained model.
_RESET_SETTINGS = (
    "learning_rate",
    "epochs",
    "batch_size",
    "steps_per_epoch",
    "augmentation",
    "precision",
    "val_stride",
)
# What `Recipe.load_pretrained` takes for an appliance that the pretrained model does not have.
_NEW_APPLIANCE = -1
_DIGEST_LENGTH = 32


def shipped_seen_notes(scored: Sequence[Recording]) -> list[str]:
    """A note for a model that started from the shipped weights, if it is scored on a data set that they learnt from."""
    datasets = {part.house.partition("/")[0] for part in scored}
    if datasets.isdisjoint(shipped.DATASETS):
        return []
    return [Note("Not a test on unseen houses: the shipped weights trained on REFIT and UK-DALE.", NoteKind.NOT_UNSEEN)]


@dataclass(frozen=True)
class Pretrained:
    """The model that a run starts from.

    If it is a sweep, its variants are different models, and the seeds of one new variant never mix them.
    """

    model: Model
    checkpoint: Path | None
    """Where the model was read from. None stands for the shipped weights."""
    variant: str | None
    """The one variant that all new members start from. With None, each starts from the variant of its own name."""

    @classmethod
    def open(cls, config: Train, houses: Sequence[House], members: Sequence[Member], is_causal: bool) -> Self:
        """Load the model that `--fine-tune` names. Among sets of weights, the data's period and `is_causal` choose."""
        is_shipped = str(config.fine_tune) == "shipped"
        path = None if is_shipped else Path(str(config.fine_tune))
        period_s = config.period_s or selection.select(houses, config.train[0], period_s=None).period_s
        set_period_s = shipped.set_period_s(period_s, library=path)
        checkpoint = shipped.locate(path, set_period_s, causal=is_causal and shipped.is_library(path))
        model = Model.load(checkpoint)
        if model.name != config.model_name:
            raise InputError(f"--fine-tune {config.fine_tune} holds {model.name}, so train {model.name}.")
        if config.period_s not in (None, model.task.scaling.period_s):
            raise InputError(f"Those weights are for {model.task.scaling.period_s:g} s. Leave --period-s out.")
        has_every_variant = _variants(members) <= _variants(model.members)
        variant = None if has_every_variant else model.members[0].variant
        return cls(model, None if is_shipped else checkpoint, variant)

    @property
    def period_s(self) -> float:
        """The time between the samples that the model was trained on."""
        return self.model.task.scaling.period_s

    @property
    def is_sweep(self) -> bool:
        """Whether the model holds more than one variant."""
        return len(_variants(self.model.members)) > 1

    @property
    def run(self) -> Run | None:
        """The run that trained the model, if it can be found."""
        if self.checkpoint is None:
            return None
        # `nilm weights` keeps a set's run in runs/ beside the set. Any other model lies inside its run's folder.
        parent = self.checkpoint.parent
        for folder in (parent / "runs" / self.checkpoint.name, parent):
            if is_run_folder(folder):
                return Run(folder)
        return None

    def notes(self, houses: Sequence[House], scored: Sequence[Recording]) -> list[str]:
        """Where the weights came from, and whether they have seen the samples that will be scored."""
        if self.checkpoint is None:
            return ["Fine-tuned from the shipped weights.", *shipped_seen_notes(scored)]
        run = self.run
        if run is None:
            notes = [f"Fine-tuned from {path_text(self.checkpoint)}, which does not record its training houses."]
        else:
            notes = [f"Fine-tuned from {path_text(run.path)}."]
            notes += seen.seen_notes(run, houses, scored, whose="the earlier model's")
        if self.is_sweep and self.variant is None:
            notes.append("The earlier run is a sweep. Each setting starts from its own weights there.")
        elif self.is_sweep:
            notes.append(f"The earlier run is a sweep. Its first setting is used: {self.variant}.")
        return notes

    def credit_notes(self) -> list[str]:
        """The credits of the plug traces that the model learnt from, which go with every model that is made from it."""
        if self.checkpoint is None:
            return [Note(dataset.CREDIT, NoteKind.CREDIT) for dataset in (tracebase, eco)]
        run = self.run
        model_notes = run.metadata.model_notes if run else []
        return [note for note in model_notes if NoteKind.CREDIT in kinds_of(note)]

    def task_for_fine_tuning(self, default_task: Task) -> Task:
        """The pretrained model's task, with the training budget that its recipe has for fine-tuning."""
        settings = {name: value for name, value in default_task.settings().items() if name in _RESET_SETTINGS}
        if self.is_sweep and self.variant is not None:
            settings = self.model.members[0].hparams | settings
        task = self.model.task.with_settings(settings)
        return replace(task, recipe=task.recipe.for_fine_tuning())

    def adapt(self, task: Task) -> Task:
        """The new run's task, with the scaling that the weights need. An `InputError` says if they cannot fit it."""
        pretrained_scaling = self.model.task.scaling
        if not task.recipe.takes_new_appliances:
            if list(task.scaling.appliances) != list(pretrained_scaling.appliances):
                appliances = " ".join(pretrained_scaling.appliances)
                raise InputError(f"Fine-tuning {self.model.name} needs --appliances {appliances}.")
            # Such a network standardises its inputs and outputs, and must go on doing so as it learnt to.
            task = replace(task, scaling=replace(pretrained_scaling, threshold_w=task.scaling.threshold_w))

        with_same_appliances = replace(task, scaling=pretrained_scaling)
        needed = with_same_appliances.variable_shapes()
        if jax.tree.map(np.shape, needed) != jax.tree.map(np.shape, take(self.model.variables, 0)):
            raise InputError("--set changes the network's shape, so the weights of --fine-tune do not fit it.")
        return task

    def variables(self, task: Task, members: Sequence[Member]) -> Variables:
        """The weights to start from, stacked over the new `members`.

        They come with `columns` [members, appliances], which holds each appliance's place in the pretrained model.
        """
        known_columns = {name: column for column, name in enumerate(self.model.task.scaling.appliances)}
        columns = [
            known_columns.get(name, known_columns.get(kind, _NEW_APPLIANCE))
            for name, kind in kinds_of_targets(task.scaling.appliances).items()
        ]
        weights = take(self.model.variables, np.array(self._starting_members(members)))
        return weights | {"appliance_index": np.tile(columns, (len(members), 1))}

    def _starting_members(self, members: Sequence[Member]) -> list[int]:
        """For each new member, the index of the pretrained one that it starts from.

        The seeds of a new variant take the pretrained seeds in turn, and begin again if there are too few.
        """
        indices = []
        seeds_so_far: Counter[str] = Counter()
        for member in members:
            variant = member.variant if self.variant is None else self.variant
            choices = [index for index, trained in enumerate(self.model.members) if trained.variant == variant]
            indices.append(choices[seeds_so_far[member.variant] % len(choices)])
            seeds_so_far[member.variant] += 1
        return indices

    def digest(self) -> str:
        """A digest of the weights and, for a sweep, of the variant that is taken. It is part of a run's identity."""
        digest = hashlib.sha256()
        for weights in jax.tree.leaves(self.model.stored_variables):
            digest.update(weights.tobytes())
        if self.is_sweep:
            digest.update(repr(self.variant).encode())
        return digest.hexdigest()[:_DIGEST_LENGTH]


def _variants(members: Sequence[Member]) -> set[str]:
    return {member.variant for member in members}
