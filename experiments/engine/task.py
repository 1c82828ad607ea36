"""What the engine asks of a model."""

from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Literal, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import DTypeLike

from data_pipeline.choices import Augmentation, Labels
from data_pipeline.scaling import Scaling
from data_pipeline.windows import Batch, Geometry, Targets

Variables = dict[str, Any]
Outputs = dict[str, Array]
Precision = Literal["float32", "tensorfloat32", "bfloat16"]


@dataclass(frozen=True)
class Task:
    """A network, its loss and its training recipe, written for one seed.

    A subclass gives `geometry`, `network` and `terms`. Every field but `scaling` is a setting that users
    can change. Fields annotated `float` are traced in the compiled step, so they can be swept, and
    Python's `if` must not test them. The defaults are RAPC-Net's recipe (its section 4.1).
    """

    scaling: Scaling = Scaling()
    learning_rate: float = 3e-4
    epochs: int = 20
    batch_size: int = 128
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
    precision: Precision = "float32"
    """Of the network's activations and products. The stored weights, the optimiser and the loss stay in float32.

    `tensorfloat32` rounds the operands of products to 10 bits on a GPU that can, and is float32 elsewhere.
    """

    labels: ClassVar[Labels] = "raw"
    reconstructed: ClassVar[bool] = False
    region_names: ClassVar[tuple[str, ...]] = ("off", "on")
    fixed_budget: ClassVar[bool] = False
    """Every epoch has `steps_per_epoch` steps and the last one is kept, so no validation data are needed."""
    padded: ClassVar[bool] = False
    """Training windows may pass the ends of their segments."""
    gives_probabilities: ClassVar[bool] = False
    takes_new_appliances: ClassVar[bool] = False
    """Whether `adopt` can start from a model of other appliances."""
    steps_per_call: ClassVar[int] = 32
    windows_per_call: ClassVar[int] = 128
    windows_joined: ClassVar[int] = 1
    """To predict a recording, the network takes this many neighbouring windows as one long row.

    Its outputs, and `estimate`, then cover all of their spans.
    """

    @property
    def geometry(self) -> Geometry:
        raise NotImplementedError

    @property
    def training_geometry(self) -> Geometry:
        return self.geometry

    @property
    def delay(self) -> int:
        """How many later samples an estimate may have to wait for."""
        return self.geometry.span - 1 + self.geometry.after

    def network(self) -> nn.Module:
        """Called with standardised windows and `train`. Returns a dict of arrays [batch, span, ...]."""
        raise NotImplementedError

    def terms(self, outputs: Outputs, targets: Targets) -> dict[str, Array]:
        """The weighted loss terms, which add up to the loss."""
        raise NotImplementedError

    def watts(self, outputs: Outputs) -> Array:
        """[batch, span, appliances]."""
        return outputs["appliances"]

    def estimate(self, outputs: Outputs, window_w: Array) -> Outputs:
        """What users get for a window of `geometry`: `appliances`, and any of `residual` and the probability `on`."""
        return {"appliances": self.watts(outputs)}

    def optimiser(self) -> optax.GradientTransformation:
        """Gives the step to subtract, at a learning rate of 1. Its state has a `count`."""
        return optax.scale_by_adam()

    def schedule(self, step: Array) -> Array:
        """The share of the learning rate at a step, beside any halving on a plateau."""
        return jnp.ones_like(step, jnp.float32)

    def standardise(self, window_w: Array) -> Array:
        return (window_w - self.scaling.aggregate_mean_w) / self.scaling.aggregate_std_w

    @property
    def dtype(self) -> DTypeLike:
        """The type of the network's activations."""
        return jnp.bfloat16 if self.precision == "bfloat16" else jnp.float32

    def inputs(self, window_w: Array) -> Array:
        return self.standardise(window_w).astype(self.dtype)

    def rescale(self, outputs: Outputs) -> Outputs:
        """The network's outputs in the units that `terms` works in."""
        return outputs

    def corrupt(self, batch: Batch, key: Array) -> Batch:
        """Changes to a training batch, such as masking."""
        return batch

    def merit(self, outputs: Outputs, targets: Targets, loss: Array) -> Array:
        """The epoch with the highest merit on the validation data is kept."""
        return -loss

    def region(self, outputs: Outputs, targets: Targets) -> Array:
        """Each sample's index in `region_names`, for tracing gradients."""
        return targets.on.any(axis=-1).astype(int)

    def for_dataset(self, dataset: str) -> Self:
        """This task with its paper's recipe for a data set."""
        return self

    def for_fine_tuning(self) -> Self:
        """This task with its recipe for going on from trained weights."""
        return self

    def pretraining(self) -> "Task | None":
        """A task to train first. Its weights reach this one through `adopt`."""
        return None

    def adopt(self, fresh: Variables, pretrained: Variables) -> Variables:
        """For fine-tuning, `pretrained["columns"]` holds each appliance's place in the earlier model, or -1."""
        return {name: pretrained[name] for name in fresh}

    def init(self, key: Array) -> Variables:
        return dict(self.network().init(key, jnp.zeros((1, self.training_geometry.length)), False))

    def apply(self, variables: Variables, window_w: Array, key: Array | None = None) -> tuple[Outputs, Variables]:
        """The outputs and the variables with their running statistics updated. A key means training."""
        train = key is not None
        rngs = {} if key is None else {"dropout": key}
        rounded = variables | {"params": optax.tree.cast(variables["params"], self.dtype)}
        # Unless it is told otherwise, a GPU multiplies float32 in TensorFloat-32.
        with jax.default_matmul_precision("highest" if self.precision == "float32" else "default"):
            outputs, updated = self.network().apply(
                rounded, self.inputs(window_w), train, rngs=rngs, mutable=["batch_stats"]
            )
        wide = {name: out.astype(jnp.float32) if out.dtype == jnp.bfloat16 else out for name, out in outputs.items()}
        return self.rescale(wide), {**variables, **updated}

    def per_appliance(self, statistic: str) -> Array:
        """A field of `scaling`, shaped to broadcast against [batch, span, appliances]."""
        return jnp.asarray(getattr(self.scaling, statistic), jnp.float32)[None, None]

    def settings(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self) if field.name != "scaling"}

    def numbers(self) -> dict[str, float]:
        """The settings that are traced."""
        return {field.name: getattr(self, field.name) for field in fields(self) if field.type is float}

    def with_settings(self, settings: dict[str, Any]) -> Self:
        return replace(self, **settings)
