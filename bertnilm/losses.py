"""The four-part loss of Equations 11-15, and the outputs' clamping (Equations 9 and 10).

Arrays are [batch, time, appliances], in shares of each appliance's limit. Only positions where `counted`
is True enter a term. Each term comes back per appliance. `form` picks the paper's equations or the
authors' released code, where the two differ.
"""

from typing import Literal

import jax.numpy as jnp
from jax import Array, nn

Form = Literal["code", "paper"]
TEMPERATURE = 0.1


def _mean(values: Array, counted: Array) -> Array:
    return jnp.sum(values, axis=(0, 1), where=counted) / jnp.maximum(counted.sum(axis=(0, 1)), 1)


def kl(predicted: Array, true: Array, counted: Array, form: Form) -> Array:
    """Equation 12, as KL(truth, prediction).

    The code takes one softmax over the whole batch and divides by the number of positions. The paper
    takes one per sequence.
    """
    axis = (0, 1) if form == "code" else (1,)
    log_true, log_predicted = (
        nn.log_softmax(jnp.where(counted, x / TEMPERATURE, -1e9), axis) for x in (true, predicted)
    )
    pointwise = jnp.exp(log_true) * (log_true - log_predicted)
    if form == "code":
        return _mean(pointwise, counted)
    return jnp.sum(pointwise, axis=(0, 1), where=counted) / jnp.maximum(counted.any(axis=1).sum(axis=0), 1)


def squared_error(predicted: Array, true: Array, counted: Array) -> Array:
    """Equation 13."""
    return _mean((predicted - true) ** 2, counted)


def margin(predicted_on: Array, on: Array, counted: Array) -> Array:
    """Equation 14. It is a function of hard states, so it has no gradient."""
    return _mean(nn.softplus(jnp.where(predicted_on == on, -1.0, 1.0)), counted)


def on_error(predicted: Array, true: Array, predicted_on: Array, on: Array, counted: Array, form: Form) -> Array:
    """Equation 15, over positions that are ON or misjudged. The code divides by batch times length."""
    active = counted & (on | predicted_on)
    if form == "paper":
        return _mean(jnp.abs(predicted - true), active)
    return jnp.where(active, jnp.abs(predicted - true), 0).mean(axis=(0, 1))


def clamp(predicted: Array, limit_w: Array, threshold_w: Array) -> tuple[Array, Array]:
    """Equations 9 and 10: watts up to the limit, 0 where OFF, and the ON states."""
    watts = jnp.minimum(predicted, 1) * limit_w
    on = watts >= threshold_w
    return jnp.where(on, watts, 0), on
