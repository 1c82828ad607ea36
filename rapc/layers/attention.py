"""Attention, and the dropout that it and other layers use."""

import jax
import jax.numpy as jnp
from jax import Array, lax


def dropout(x: Array, rate: float, key: Array | None) -> Array:
    """Dropout whose mask is a hash of each element's position. With no key it does nothing.

    The hash (MurmurHash3's finaliser) fuses with its neighbours, so no mask is drawn or stored.
    """
    if key is None or not rate:
        return x
    step, offset = jax.random.key_data(key)
    h = lax.iota(jnp.uint32, x.size).reshape(x.shape) * (step | 1) + offset
    h = (h ^ (h >> 16)) * jnp.uint32(0x85EBCA6B)
    h = (h ^ (h >> 13)) * jnp.uint32(0xC2B2AE35)
    return jnp.where(h >= jnp.uint32(rate * 2**32), x * (1 / (1 - rate)), 0)


def attend(query: Array, key: Array, value: Array, heads: int, rate: float = 0, rng: Array | None = None) -> Array:
    """Multi-head attention over the next-to-last axis, with dropout on the weights. The softmax is in float32."""

    def split(x: Array) -> Array:
        return x.reshape(-1, x.shape[-2], heads, x.shape[-1] // heads).swapaxes(1, 2)

    scores = split(query * (query.shape[-1] // heads) ** -0.5) @ split(key).swapaxes(2, 3)
    weights = jax.nn.softmax(scores.astype(jnp.float32))
    weights = dropout(weights, rate, rng).astype(value.dtype)
    return (weights @ split(value)).swapaxes(1, 2).reshape(query.shape)
