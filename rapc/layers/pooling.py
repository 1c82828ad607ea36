"""Max pooling with a gradient that is always finite."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

# Values this close to the maximum, relative to its size, count as equal to it.
TIE_TOLERANCE = 1e-6


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def safe_max(x: Float[Array, "..."], axis: int) -> Float[Array, "..."]:
    """`x.max(axis)`, whose gradient is shared among the largest values and is never NaN.

    JAX's own rule divides by the count of `x == max`. XLA may compute `x` twice, once with a fused multiply-add, and
    that count can then be 0.
    """
    return x.max(axis)


@safe_max.defjvp
def _safe_max_jvp(axis: int, primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    (x,), (x_tangent,) = primals, tangents
    largest = safe_max(x, axis)
    threshold = jnp.expand_dims(largest - TIE_TOLERANCE * (1 + abs(largest)), axis)
    is_largest = x >= threshold
    ties = jnp.maximum(is_largest.sum(axis, dtype=x.dtype), 1)
    return largest, jnp.where(is_largest, x_tangent, 0).sum(axis) / ties


def max_pool(x: Float[Array, "batch time channels"], size: int) -> Float[Array, "batch pooled_time channels"]:
    """The maximum of each group of `size` time steps. A short last group is filled with its last step."""
    batch, time, channels = x.shape
    filled = jnp.pad(x, [(0, 0), (0, -time % size), (0, 0)], "edge")
    return safe_max(filled.reshape(batch, -1, size, channels), 2)
