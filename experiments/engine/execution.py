"""How a network is run on a device: at what precision, and with which of the CPU's faster layers."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import DTypeLike
from jaxtyping import Float, PRNGKeyArray

from experiments import cpu_tuning
from experiments.engine.types import Outputs, Variables

Precision = Literal["float32", "tensorfloat32", "bfloat16"]


@dataclass(frozen=True)
class Execution:
    """Choices that change a model's speed, and its results only by rounding and dropout's random draws.

    Every field is a setting.
    """

    precision: Precision = "float32"
    """Of the network's activations and products. The stored weights, the optimiser and the loss stay in float32.
    tensorfloat32 rounds the operands of products to 10 bits on a GPU that can, and is float32 elsewhere."""

    @property
    def dtype(self) -> DTypeLike:
        """The type of the network's activations."""
        return jnp.bfloat16 if self.precision == "bfloat16" else jnp.float32

    def apply(
        self,
        network: nn.Module,
        variables: Variables,
        inputs: Float[Array, "batch time"],
        dropout_key: PRNGKeyArray | None,
        method: str | None = None,
    ) -> tuple[Outputs, Variables]:
        """The network's outputs in float32, and its variables with their running statistics updated.

        With a `dropout_key`, the network is in training mode. A `method` other than `__call__` takes only the inputs.
        """
        train = dropout_key is not None
        rngs = {} if dropout_key is None else {"dropout": dropout_key}
        arguments = (inputs,) if method else (inputs, train)
        rounded = variables | {"params": optax.tree.cast(variables["params"], self.dtype)}
        # Unless it is told otherwise, a GPU multiplies float32 in TensorFloat-32.
        with jax.default_matmul_precision("highest" if self.precision == "float32" else "default"):
            outputs, updated = network.apply(rounded, *arguments, rngs=rngs, method=method, mutable=["batch_stats"])
        return jax.tree.map(_to_float32, outputs), {**variables, **updated}

    def tuned_layers(self, train: bool) -> AbstractContextManager:
        """A context in which, on a CPU, `apply` takes the faster layers of `experiments.cpu_tuning`."""
        return cpu_tuning.tuned_layers(train)


def _to_float32(values: Array) -> Array:
    return values.astype(jnp.float32) if values.dtype == jnp.bfloat16 else values
