"""RAPC-Dense's loss terms, for each sample and appliance. The caller weighs them and takes their mean."""

import jax.numpy as jnp
import optax
from jax import Array
from jaxtyping import Float, Shaped

# The level's error is measured against this share of the true power, plus this many watts.
RELATIVE_SHARE = 0.5
FLOOR_W = 100
# From this power on, a running appliance is at its high level.
HIGH_W = 500


def state(logit: Float[Array, "*shape"], running: Shaped[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The cross-entropy of whether the appliance runs, in nats."""
    return optax.sigmoid_binary_cross_entropy(logit, running)


def level(
    level_w: Float[Array, "*shape"], true_w: Float[Array, "*shape"], running: Shaped[Array, "*shape"]
) -> Float[Array, "*shape"]:
    """|level - true| / (true / 2 + 100 W) while the appliance runs, and 0 while it does not.

    The error is relative to the appliance's size, so that a kettle does not drown a fridge.
    """
    return running * jnp.abs(level_w - true_w) / (RELATIVE_SHARE * true_w + FLOOR_W)


def two_levels(
    high: Float[Array, "*shape"],
    low_w: Float[Array, "*shape"],
    high_w: Float[Array, "*shape"],
    true_w: Float[Array, "*shape"],
    running: Shaped[Array, "*shape"],
) -> Float[Array, "*shape"]:
    """While the appliance runs, the cross-entropy of which level it is at, plus the error of that level alone.

    One level that is unsure whether a heater is on settles between the two, where the appliance never is.
    """
    is_high = true_w >= HIGH_W
    return running * state(high, is_high) + level(jnp.where(is_high, high_w, low_w), true_w, running)
