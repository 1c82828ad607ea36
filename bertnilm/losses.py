"""The four loss terms of Equations 12 to 15, and the clamping of the outputs (Equations 9 and 10).

Powers are shares of each appliance's limit, and so have no unit. Only positions where `counted` is True enter a term,
and each term has one value for each appliance. Where the paper's equations and the authors' released code differ,
`form` chooses between them.
"""

from typing import Literal

import jax.numpy as jnp
import optax
from jax import Array, nn
from jaxtyping import ArrayLike, Bool, Float

Form = Literal["code", "paper"]
Power = Float[Array, "batch time appliances"]
Mask = Bool[Array, "batch time appliances"]
PerAppliance = Float[Array, "appliances"]

TEMPERATURE = 0.1
# A softmax gives no weight to a position with this logit.
EXCLUDED_LOGIT = -1e9
BATCH_AND_TIME = (0, 1)


def masked_mean(values: Power, counted: Mask) -> PerAppliance:
    """The mean over the counted positions, or 0 if there are none."""
    total = jnp.sum(values, axis=BATCH_AND_TIME, where=counted)
    return total / jnp.maximum(counted.sum(axis=BATCH_AND_TIME), 1)


def kl(predicted: Power, true: Power, counted: Mask, form: Form) -> PerAppliance:
    """Equation 12: KL(softmax(true / τ) ‖ softmax(predicted / τ)), with the temperature τ = 0.1.

    The paper takes one softmax for each window, and the mean over windows. The code takes one softmax over the whole
    batch, and divides by the number of positions.
    """
    softmax_axes = BATCH_AND_TIME if form == "code" else (1,)

    def log_softmax(power: Array) -> Array:
        return nn.log_softmax(jnp.where(counted, power / TEMPERATURE, EXCLUDED_LOGIT), softmax_axes)

    divergence = optax.losses.kl_divergence_with_log_targets(
        log_softmax(predicted), log_softmax(true), axis=BATCH_AND_TIME, where=counted
    )
    positions = counted.sum(axis=BATCH_AND_TIME)
    windows = counted.any(axis=1).sum(axis=0)
    return divergence / jnp.maximum(positions if form == "code" else windows, 1)


def squared_error(predicted: Power, true: Power, counted: Mask) -> PerAppliance:
    """Equation 13: the mean of (predicted - true)²."""
    return masked_mean(optax.squared_error(predicted, true), counted)


def margin(predicted_on: Mask, on: Mask, counted: Mask) -> PerAppliance:
    """Equation 14: the mean of log(1 + exp(-ŝ s)), where a state s is 1 if ON and -1 if not.

    It is a function of hard states, so it has no gradient.
    """
    agreement = jnp.where(predicted_on == on, 1.0, -1.0)
    return masked_mean(nn.softplus(-agreement), counted)


def on_error(predicted: Power, true: Power, predicted_on: Mask, on: Mask, counted: Mask, form: Form) -> PerAppliance:
    """Equation 15: |predicted - true|, summed over the positions that are ON or are wrongly predicted ON.

    The paper divides by the number of those positions, and the code by the number of all positions in the batch.
    """
    error = jnp.abs(predicted - true)
    active = counted & (on | predicted_on)
    if form == "paper":
        return masked_mean(error, active)
    return jnp.where(active, error, 0).mean(axis=BATCH_AND_TIME)


def clamp(
    predicted: Float[Array, "*shape"], limit_w: Float[ArrayLike, "..."], threshold_w: Float[ArrayLike, "..."]
) -> tuple[Float[Array, "*shape"], Bool[Array, "*shape"]]:
    """Equations 9 and 10: the power in watts, at most the limit and 0 under the threshold, and the ON states."""
    watts = jnp.minimum(predicted, 1) * limit_w
    on = watts >= threshold_w
    return jnp.where(on, watts, 0), on
