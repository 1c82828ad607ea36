"""Automatic appliance-aware weighting (section 3.3). The bounds may be traced values."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

EPSILON = 1e-8


def base_weight(on_ratio: Array, alpha_max: ArrayLike) -> Array:
    """Equation 10, from Equation 9's ratios. The reference is the largest ratio."""
    return jnp.minimum(jnp.maximum((on_ratio.max() / (on_ratio + EPSILON)) ** 0.25, 1), alpha_max)


def on_weight(on_ratio: Array, beta_max: ArrayLike) -> Array:
    """Equation 11. The upper bound wins over the lower one, so `beta_max=0` switches it off."""
    return jnp.minimum(jnp.maximum(jnp.sqrt((1 - on_ratio) / (on_ratio + EPSILON)), 1), beta_max)


def sample_weights(on: Array, on_ratio: Array, alpha_max: ArrayLike, beta_max: ArrayLike) -> Array:
    """Equation 13, for ON states [..., appliances]."""
    alpha = jnp.broadcast_to(base_weight(on_ratio, alpha_max), on.shape)
    beta = jnp.broadcast_to(on_weight(on_ratio, beta_max), on.shape)
    return alpha * (1 + beta * on)
