"""Max pooling, and stacks of convolutions that pool."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from rapc.layers.convolution import Conv


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def peak(x: Array, axis: int) -> Array:
    """`x.max(axis)`, with a gradient that is always finite."""
    return x.max(axis)


@peak.defjvp
def _peak_tangent(axis: int, primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    """JAX's own rule divides by the count of `x == max`. XLA may work `x` out twice, once with a fused
    multiply-add, and then that count can be 0. So allow for rounding, and never divide by 0."""
    (x,), (dx,) = primals, tangents
    top = x.max(axis, keepdims=True)
    hits = x >= top - 1e-6 * (1 + abs(top))
    return top.squeeze(axis), jnp.where(hits, dx, 0).sum(axis) / jnp.maximum(hits.sum(axis, dtype=x.dtype), 1)


def max_pool(x: Array, size: int) -> Array:
    """Over time, in groups of `size`. A short last group is filled with its last sample."""
    filled = jnp.pad(x, [(0, 0), (0, -x.shape[1] % size), (0, 0)], "edge")
    return peak(filled.reshape(x.shape[0], -1, size, x.shape[2]), 2)


class ConvStack(nn.Module):
    """Convolutions with ReLU, each given as (filters, taps, stride, pool)."""

    layers: tuple[tuple[int, int, int, int], ...]

    @nn.compact
    def __call__(self, x: Array) -> Array:
        for number, (features, taps, stride, pool) in enumerate(self.layers, 1):
            x = nn.relu(Conv(features, taps, stride, name=f"conv{number}")(x))
            x = max_pool(x, pool) if pool > 1 else x
        return x


# The convolutions of the sequence-to-point network that several baselines start from.
SEQ2POINT = ((30, 10, 1, 1), (30, 8, 1, 1), (40, 6, 1, 1), (50, 5, 1, 1), (50, 5, 1, 1))
