"""RAPC-Dense's loss per sample and appliance. All arguments have one shape."""

import jax.numpy as jnp
from jax import Array, nn

_FULL_STAKE_W = 3000.0


def state(logit: Array, running: Array, stake_w: Array, emphasis: float) -> Array:
    """Cross-entropy, weighted up where more power is at stake.

    The stake comes from the input alone. A weight taken from the label would bias the probability.
    """
    return (nn.softplus(logit) - logit * running) * (1 + emphasis * jnp.minimum(stake_w, _FULL_STAKE_W) / 1000)


def level(level_w: Array, true_w: Array, running: Array) -> Array:
    """The absolute error while the appliance runs, relative to its size, so that a kettle does not drown a fridge."""
    return running * jnp.abs(level_w - true_w) / (0.5 * true_w + 100)
