"""RAPC-Dense's loss per sample and appliance. All arguments have one shape."""

import jax.numpy as jnp
from jax import Array, nn


def state(logit: Array, running: Array) -> Array:
    """Cross-entropy."""
    return nn.softplus(logit) - logit * running


def level(level_w: Array, true_w: Array, running: Array) -> Array:
    """The absolute error while the appliance runs, relative to its size, so that a kettle does not drown a fridge."""
    return running * jnp.abs(level_w - true_w) / (0.5 * true_w + 100)
