"""Masked training (section 4.3), with the shares of the authors' code."""

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, PRNGKeyArray, ScalarLike

MASK_TOKEN = -1.0
TOKEN_SHARE = 0.8
NOISE_SHARE = 0.1


def mask(
    window: Float[Array, "*shape"], key: PRNGKeyArray, share: ScalarLike
) -> tuple[Float[Array, "*shape"], Bool[Array, "*shape"]]:
    """Choose a `share` of a standardised window's positions. Returns the masked window, and which were chosen.

    Of the chosen positions, 80% become the token, 10% become a standard normal draw, and 10% stay as they are.
    """
    choice_key, noise_key = jax.random.split(key)
    draw = jax.random.uniform(choice_key, window.shape)
    noise = jax.random.normal(noise_key, window.shape)
    masked = jnp.where(draw < (TOKEN_SHARE + NOISE_SHARE) * share, noise, window)
    masked = jnp.where(draw < TOKEN_SHARE * share, MASK_TOKEN, masked)
    return masked.astype(window.dtype), draw < share
