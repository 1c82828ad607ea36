"""RAPC-Net's four loss terms, for each sample. The caller weighs them and takes their mean.

In the equations, x is the aggregate, yₖ is appliance k's power, r is the residual, and a hat marks a prediction. All
are in watts. `known` is False where a house does not meter an appliance.

The two Huber terms measure their errors in units of `unit_w` watts, which is where they turn from quadratic to linear.
"""

import jax.numpy as jnp
import optax
from jax import Array, nn
from jaxtyping import ArrayLike, Bool, Float


def residual_label(
    aggregate_w: Float[Array, "*batch"],
    true_w: Float[Array, "*batch appliances"],
    known: Bool[Array, "*batch appliances"],
) -> Float[Array, "*batch"]:
    """Equation 5: r = max(x - Σₖ yₖ, 0), in watts."""
    metered_w = jnp.sum(true_w, axis=-1, where=known)
    return jnp.maximum(aggregate_w - metered_w, 0)


def power(
    predicted_w: Float[Array, "*batch appliances"],
    true_w: Float[Array, "*batch appliances"],
    known: Bool[Array, "*batch appliances"],
    weights: Float[Array, "*batch appliances"],
    unit_w: Float[ArrayLike, "..."] = 1.0,
) -> Float[Array, "*batch"]:
    """Equation 14: the mean over appliances of wₖ Huber((ŷₖ - yₖ) / unit). Equation 13 gives the weights wₖ."""
    error = (predicted_w - true_w) / unit_w
    weighted = weights * optax.huber_loss(error)
    return jnp.where(known, weighted, 0).mean(axis=-1)


def residual(
    predicted_w: Float[Array, "*batch appliances"],
    residual_w: Float[Array, "*batch"],
    aggregate_w: Float[Array, "*batch"],
    true_w: Float[Array, "*batch appliances"],
    known: Bool[Array, "*batch appliances"],
    unit_w: Float[ArrayLike, "..."] = 1.0,
) -> Float[Array, "*batch"]:
    """Equation 19: Huber((r̂ - r) / unit).

    An appliance that is not metered lies in the label r, so its prediction is added to r̂.
    """
    unmetered_w = jnp.sum(predicted_w, axis=-1, where=~known)
    error_w = residual_w + unmetered_w - residual_label(aggregate_w, true_w, known)
    return optax.huber_loss(error_w / unit_w)


def reconstruction(
    predicted_w: Float[Array, "*batch appliances"],
    residual_w: Float[Array, "*batch"],
    aggregate_w: Float[Array, "*batch"],
) -> Float[Array, "*batch"]:
    """Equations 15 and 17: |x - Σₖ ŷₖ - r̂|, in watts."""
    error_w = aggregate_w - predicted_w.sum(axis=-1) - residual_w
    # The gradient of `abs` at 0 is 1, which would push an exact fit away. In this form it is 0.
    return error_w * jnp.sign(error_w)


def overestimation(
    predicted_w: Float[Array, "*batch appliances"], aggregate_w: Float[Array, "*batch"]
) -> Float[Array, "*batch"]:
    """Equations 16 and 18: max(Σₖ ŷₖ - x, 0), in watts."""
    return nn.relu(predicted_w.sum(axis=-1) - aggregate_w)
