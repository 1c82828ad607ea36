"""From states and levels to watts that are physically possible."""

import jax.numpy as jnp
from jax import Array, nn

# Keeps a rounded sum of the appliances from passing the aggregate.
_MARGIN = 1 - 2**-18


def share(aggregate_w: Array, state: Array, level_w: Array, least_w: Array) -> dict[str, Array]:
    """`appliances` and `on` are shaped like `state`, [..., appliances], and `residual` like the aggregate.

    Nothing is negative, and the appliances and the residual add up to the aggregate, or to 0 where that is negative.
    An appliance that more likely runs than not gets its level, and at least `least_w`. Any other gets 0 W, which is
    then its median power.
    """
    aggregate_w = jnp.maximum(aggregate_w, 0)
    # A CPU vectorises what follows only where the short axis of appliances does not come last.
    wanted_w = jnp.moveaxis(jnp.where(state > 0, jnp.maximum(level_w, least_w), 0), -1, 0)
    watts = wanted_w * jnp.minimum(_MARGIN * aggregate_w / jnp.maximum(wanted_w.sum(axis=0), 1e-3), 1)[None]
    residual_w = jnp.maximum(aggregate_w - watts.sum(axis=0), 0)
    return {"appliances": jnp.moveaxis(watts, 0, -1), "residual": residual_w, "on": nn.sigmoid(state)}
