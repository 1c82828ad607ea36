"""Matrix products whose gradients are fast on a CPU, where only an untransposed left operand has a fast kernel."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax

from rapc.layers.device import tuned_for_cpu

_NARROW = 128


def transposed(rows: Array) -> Array:
    """`rows.T` for a tall matrix, laid out anew. A product with the identity does a narrow one faster than a copy."""
    if rows.shape[1] > _NARROW:
        return lax.optimization_barrier(rows.T)
    return lax.dot_general(jnp.eye(rows.shape[1], dtype=rows.dtype), rows, (((1,), (1,)), ((), ())))


def _crossed(left: Array, right: Array) -> Array:
    """`left.T @ right`, transposing the narrower."""
    if left.shape[1] > right.shape[1]:
        return lax.optimization_barrier(transposed(right) @ left).T
    return transposed(left) @ right


@jax.custom_vjp
def _tuned_product(rows: Array, kernel: Array) -> Array:
    return rows @ kernel


_tuned_product.defvjp(
    lambda rows, kernel: (rows @ kernel, (rows, kernel)),
    lambda saved, g: (g @ saved[1].T, _crossed(saved[0], g)),
)


def project(rows: Array, kernel: Array) -> Array:
    """`rows @ kernel`, for many rows."""
    return _tuned_product(rows, kernel) if tuned_for_cpu() else rows @ kernel


class Linear(nn.Module):
    """Flax's `Dense` over the last axis. With several `parts`, each share of the features is an array of its own."""

    features: int
    initial: nn.initializers.Initializer
    parts: int = 1

    @nn.compact
    def __call__(self, x: Array) -> Any:
        kernel = self.param("kernel", self.initial, (x.shape[-1], self.features))
        bias = self.param("bias", self.initial, (self.features,))
        rows = x.reshape(-1, x.shape[-1])

        def affine(kernel: Array, bias: Array) -> Array:
            return (project(rows, kernel) + bias[None]).reshape(*x.shape[:-1], -1)

        if self.parts == 1:
            return affine(kernel, bias)
        if tuned_for_cpu():
            return list(map(affine, jnp.split(kernel, self.parts, axis=1), jnp.split(bias, self.parts)))
        return jnp.split(affine(kernel, bias), self.parts, axis=-1)
