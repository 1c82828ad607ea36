"""From states and levels to watts that are physically possible."""

import jax.numpy as jnp
from jax import Array, nn

# Keeps a rounded sum of the appliances from passing the aggregate.
_MARGIN = 1 - 2**-18


def share(aggregate_w: Array, state: Array, level_w: Array, least_w: Array, doubt: float) -> dict[str, Array]:
    """`appliances` and `on` are shaped like `state`, [..., appliances], and `residual` like the aggregate.

    Nothing is negative, and the appliances and the residual add up to the aggregate, or to 0 where that is negative.
    Below even odds the median power is 0, which is best for MAE. F1 is best at a lower bar, so an appliance whose
    logit is within `doubt` of even gets `least_w`, the least power at which it counts as running.
    """
    aggregate_w = jnp.maximum(aggregate_w, 0)
    wanted_w = jnp.where(state > 0, jnp.maximum(level_w, least_w), jnp.where(state > -doubt, least_w, 0))
    scale = jnp.minimum(_MARGIN * aggregate_w / jnp.maximum(wanted_w.sum(axis=-1), 1e-3), 1)
    watts = wanted_w * scale[..., None]
    return {"appliances": watts, "residual": jnp.maximum(aggregate_w - watts.sum(axis=-1), 0), "on": nn.sigmoid(state)}
