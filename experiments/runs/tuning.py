"""Going on from trained weights."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import jax
import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.recording import Recording
from data_pipeline.scaling import Scaling
from experiments.config import Train
from experiments.engine.members import take
from experiments.engine.task import Task, Variables
from experiments.inference import shipped
from experiments.inference.model import Model
from experiments.runs.folder import Run

# These say how a model is trained. Every other setting shapes its network, and so stays as it was.
_RECIPE = ("learning_rate", "epochs", "batch_size", "steps_per_epoch", "augmentation", "precision", "val_stride")


@dataclass(frozen=True)
class Source:
    model: Model
    path: Path | None
    """The checkpoint, unless it is a shipped one."""

    @classmethod
    def open(cls, config: Train, own_period_s: float, causal: bool) -> "Source":
        path = None if str(config.fine_tune) == "shipped" else Path(str(config.fine_tune))
        found = shipped.locate(path, config.period_s or own_period_s, causal and shipped.is_library(path))
        model = Model.load(found)
        if model.name != config.model:
            raise InputError(f"--fine-tune {config.fine_tune} holds {model.name}, so train {model.name}.")
        if config.period_s not in (None, model.task.scaling.period_s):
            raise InputError(f"Those weights are for {model.task.scaling.period_s:g} s. Leave --period-s out.")
        return cls(model, path and found)

    def notes(self, scored: Sequence[Recording]) -> list[str]:
        """Where the weights came from, and whether they have seen the samples that will be scored."""
        if self.path is None:
            seen = any(part.house.partition("/")[0] in shipped.DATASETS for part in scored)
            caveat = "Not a test on unseen houses: the shipped weights trained on REFIT and UK-DALE."
            return ["Fine-tuned from the shipped weights.", *[caveat] * seen]
        # A model lies in its run, and a set of weights beside the folder of its run.
        for folder in (self.path.parent / "runs" / self.path.name, self.path.parent):
            if (folder / "config.json").exists():
                return [f"Fine-tuned from {folder}.", *Run(folder).seen_notes(scored, "the earlier model's")]
        return [f"Fine-tuned from {self.path}, which does not record its training houses."]

    def task(self, fresh: Task) -> Task:
        recipe = {name: value for name, value in fresh.settings().items() if name in _RECIPE}
        return self.model.task.with_settings(recipe).for_fine_tuning()

    def scaling(self, measured: Scaling) -> Scaling:
        """A network that standardises must go on doing it as it learnt to."""
        own = self.model.task.scaling
        if self.model.task.takes_new_appliances:
            return measured
        if list(own.appliances) != list(measured.appliances):
            raise InputError(f"Fine-tuning {self.model.name} needs --appliances {' '.join(own.appliances)}.")
        return replace(own, threshold_w=measured.threshold_w)

    def check(self, task: Task) -> None:
        same_appliances = replace(task, scaling=self.model.task.scaling)
        fresh = jax.eval_shape(same_appliances.init, jax.random.key(0))
        if jax.tree.map(np.shape, fresh) != jax.tree.map(np.shape, take(self.model.variables, 0)):
            raise InputError("--set changes the network's shape, so the weights of --fine-tune do not fit it.")

    def variables(self, task: Task, members: int) -> Variables:
        """One start for each member, from the source's members in turn."""
        had = list(self.model.task.scaling.appliances)
        columns = [had.index(name) if name in had else -1 for name in task.scaling.appliances]
        own = take(self.model.variables, np.arange(members) % len(self.model.members))
        return own | {"columns": np.tile(columns, (members, 1))}

    def digest(self) -> str:
        weights = b"".join(leaf.tobytes() for leaf in jax.tree.leaves(self.model.variables))
        return hashlib.sha256(weights).hexdigest()[:32]
