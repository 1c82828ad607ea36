"""From the network's states and levels to watts that are physically possible."""

import jax.numpy as jnp
from jax import Array, nn
from jaxtyping import Float

# The appliances get at most this share of the aggregate, so that their rounded sum cannot exceed it.
MAX_SHARE = 1 - 2**-18
EPSILON_W = 1e-3


def share(
    aggregate_w: Float[Array, "*batch"],
    state: Float[Array, "*batch appliances"],
    level_w: Float[Array, "*batch appliances"],
    least_w: Float[Array, "... appliances"],
) -> dict[str, Float[Array, "..."]]:
    """Share the aggregate out among the appliances and the residual.

    An appliance that more likely runs than not asks for its level, and at least `least_w`. Any other gets 0 W, which is
    then its median power. Where they ask for more than the aggregate, all are scaled down alike. So nothing is
    negative, and the appliances and the residual add up to the aggregate, or to 0 where that is negative.

    Returns `residual` in watts, and three arrays shaped like `state`: `appliances` in watts, the probability `on`, and
    `doubt`, which is the level in watts times the probability that the decision is wrong.
    """
    aggregate_w = jnp.maximum(aggregate_w, 0)
    wanted_w = jnp.where(state > 0, jnp.maximum(level_w, least_w), 0)
    total_wanted_w = jnp.maximum(wanted_w.sum(axis=-1), EPSILON_W)
    scale = jnp.minimum(MAX_SHARE * aggregate_w / total_wanted_w, 1)
    appliance_w = wanted_w * scale[..., None]
    residual_w = jnp.maximum(aggregate_w - appliance_w.sum(axis=-1), 0)
    doubt_w = nn.sigmoid(-jnp.abs(state)) * jnp.minimum(level_w, aggregate_w[..., None])
    return {"appliances": appliance_w, "residual": residual_w, "on": nn.sigmoid(state), "doubt": doubt_w}
