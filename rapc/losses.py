"""RAPC-Net's four loss terms, per sample. The caller weighs and reduces them.

Appliance arrays are [..., appliances] and the rest are [...]. `known` is False where a house does not
meter an appliance. Every input is in watts. The two Huber terms measure their errors in units of `unit_w` watts, so
that is also where they turn from quadratic to linear.
"""

import jax.numpy as jnp
import optax
from jax import Array, nn
from jax.typing import ArrayLike


def residual_label(aggregate_w: Array, true_w: Array, known: Array) -> Array:
    """Equation 5."""
    return jnp.maximum(aggregate_w - jnp.sum(true_w, axis=-1, where=known), 0)


def power(predicted_w: Array, true_w: Array, known: Array, weights: Array, unit_w: ArrayLike = 1.0) -> Array:
    """Equation 14."""
    error = (predicted_w - true_w) / unit_w
    return jnp.where(known, weights * optax.huber_loss(error), 0).mean(axis=-1)


def residual(
    predicted_w: Array, residual_w: Array, aggregate_w: Array, true_w: Array, known: Array, unit_w: ArrayLike = 1.0
) -> Array:
    """Equation 19. An unmetered appliance lies in the label, so its prediction joins the residual's."""
    unmetered_w = jnp.sum(predicted_w, axis=-1, where=~known)
    error_w = residual_w + unmetered_w - residual_label(aggregate_w, true_w, known)
    return optax.huber_loss(error_w / unit_w)


def reconstruction(predicted_w: Array, residual_w: Array, aggregate_w: Array) -> Array:
    """Equations 15 and 17. Unlike `abs`, this form has no gradient at an exact fit."""
    error_w = aggregate_w - predicted_w.sum(axis=-1) - residual_w
    return error_w * jnp.sign(error_w)


def overestimation(predicted_w: Array, aggregate_w: Array) -> Array:
    """Equations 16 and 18."""
    return nn.relu(predicted_w.sum(axis=-1) - aggregate_w)
