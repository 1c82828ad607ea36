"""Dropout whose mask is a hash of each element's position.

XLA fuses the hash with the operations around it, so no mask is drawn or stored. The masks have the distribution of the
plain layer's, but they are other masks.
"""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import PRNGKeyArray, UInt32

from rapc.layers import Dropout

# The shifts and multipliers of MurmurHash3's finaliser, without its last shift, which moves only the low bits.
MURMUR_ROUNDS = ((16, 0x85EBCA6B), (13, 0xC2B2AE35))


def hashed_bits(key: PRNGKeyArray, shape: tuple[int, ...]) -> UInt32[Array, "..."]:
    """32 evenly distributed bits for each position in `shape`."""
    step, offset = jax.random.bits(key, (2,), jnp.uint32)
    positions = lax.iota(jnp.uint32, math.prod(shape)).reshape(shape)
    bits = positions * (step | 1) + offset
    for shift, multiplier in MURMUR_ROUNDS:
        bits = (bits ^ (bits >> shift)) * jnp.uint32(multiplier)
    return bits


def hashed_dropout(layer: Dropout, plain: Callable[..., Array], x: Array, train: bool) -> Array:
    """`Dropout`, with its mask from `hashed_bits`."""
    if not train:
        return x
    rate = jnp.asarray(layer.rate, jnp.float32)
    keep = hashed_bits(layer.make_rng("dropout"), x.shape) >= (rate * 2.0**32).astype(jnp.uint32)
    gain = (1 / (1 - rate)).astype(x.dtype)
    return jnp.where(keep, x * gain, 0)
