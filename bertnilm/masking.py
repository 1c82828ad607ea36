"""Masked training (section 4.3)."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

TOKEN = -1.0


def mask(window: Array, key: Array, share: ArrayLike) -> tuple[Array, Array]:
    """A standardised window with `share` of its positions chosen, and which those are.

    Of the chosen, 80% become the token, 10% become a standard normal draw and 10% stay.
    """
    choice_key, noise_key = jax.random.split(key)
    draw = jax.random.uniform(choice_key, window.shape)
    noise = jax.random.normal(noise_key, window.shape)
    masked = jnp.where(draw < 0.8 * share, TOKEN, jnp.where(draw < 0.9 * share, noise, window))
    return masked, draw < share
