"""How a model is trained: its optimiser, its budget and its batches."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

import jax.numpy as jnp
import optax
from jax import Array
from jaxtyping import Float, Int, PRNGKeyArray, ScalarLike

from data_pipeline.choices import Augmentation, Labels
from data_pipeline.windows import Batch
from experiments.engine.types import Variables

if TYPE_CHECKING:
    from experiments.engine.task import Task


@dataclass(frozen=True)
class Recipe:
    """Adam with early stopping. The defaults are RAPC-Net's (its section 4.1), and every field is a setting."""

    learning_rate: float = 3e-4
    """The optimiser's highest rate."""
    epochs: int = 20
    """The most epochs to train."""
    batch_size: int = 128
    """The windows in one step."""
    patience: int = 5
    """Epochs without a lower validation loss before a seed stops. 0 never stops."""
    plateau_patience: int = 3
    """Epochs without a lower validation loss before the learning rate halves. 0 never halves it."""
    steps_per_epoch: int = 0
    """At most this many batches an epoch, drawn afresh each time. 0 takes every window."""
    stride: int = 1
    """Samples between training windows."""
    val_stride: int = 1
    """Validate on every n-th window."""
    augmentation: Augmentation = "none"
    """Which simulated and borrowed loads are mixed into the training windows."""

    labels: ClassVar[Labels] = "raw"
    """Whether to train on the raw labels, or on those cleaned by the rules of the GRU+BERT paper."""
    fixed_budget: ClassVar[bool] = False
    """Every epoch has `steps_per_epoch` steps and the last epoch is kept, so no validation data are needed."""
    padded: ClassVar[bool] = False
    """Training windows may pass the ends of their segments."""
    takes_new_appliances: ClassVar[bool] = False
    """Whether `load_pretrained` can start from a model of other appliances."""

    def optimiser(self, learning_rate: ScalarLike) -> optax.GradientTransformation:
        """The optimiser at this step's learning rate, which is a traced value."""
        return optax.adam(learning_rate)

    def schedule(self, step: Int[Array, "*members"]) -> Float[Array, "*members"]:
        """The share of the learning rate that is used at a step, beside any halving on a plateau."""
        return jnp.ones_like(step, jnp.float32)

    def epoch_steps(self, windows: int) -> int:
        """The steps in one epoch over this many training windows."""
        if self.fixed_budget:
            return self.steps_per_epoch
        steps_for_all = math.ceil(windows / self.batch_size)
        return min(steps_for_all, self.steps_per_epoch or steps_for_all)

    def mask_batch(self, task: "Task", batch: Batch, key: PRNGKeyArray) -> Batch:
        """A training batch as the network and the loss are to see it."""
        return batch

    def for_dataset(self, dataset: str) -> Self:
        """This recipe as its paper changes it for a data set, such as `redd`."""
        return self

    def for_fine_tuning(self) -> Self:
        """This recipe for going on from trained weights."""
        return self

    def pretraining(self, task: "Task") -> "Task | None":
        """A task to train first. Its weights reach `task` through `load_pretrained`."""
        return None

    def load_pretrained(self, task: "Task", fresh: Variables, pretrained: Variables) -> Variables:
        """The variables to start from, given newly initialised ones and those of an earlier model.

        In fine-tuning, `pretrained["appliance_index"]` holds each appliance's index in the earlier model, or -1 for
        one that it lacks.
        """
        return {collection: pretrained[collection] for collection in fresh}
