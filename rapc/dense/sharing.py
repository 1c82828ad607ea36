"""From the network's states and levels to watts that are physically possible."""

import jax.numpy as jnp
from jax import Array, nn
from jaxtyping import Float, ScalarLike

# The appliances get at most this share of the aggregate, so that their rounded sum cannot exceed it.
MAX_SHARE = 1 - 2**-18
EPSILON_W = 1e-3


def share(
    aggregate_w: Float[Array, "*batch"],
    state: Float[Array, "*batch appliances"],
    level_w: Float[Array, "*batch appliances"],
    least_w: Float[Array, "... appliances"],
    on_probability: ScalarLike = 0.5,
) -> dict[str, Float[Array, "..."]]:
    """Share the aggregate out among the appliances and the residual.

    An appliance that runs with more than `on_probability` asks for its level, and at least `least_w`. Any other gets
    0 W. Where they ask for more than the aggregate, all are scaled down alike. So nothing is negative, and the
    appliances and the residual add up to the aggregate, or to 0 where that is negative.

    Returns `residual` in watts, and three arrays shaped like `state`: `appliances` in watts, the probability `on`, and
    `doubt`, which is the level in watts times the probability that the decision is wrong.
    """
    aggregate_w = jnp.maximum(aggregate_w, 0)
    on = nn.sigmoid(state)
    is_running = on > on_probability
    wanted_w = jnp.where(is_running, jnp.maximum(level_w, least_w), 0)
    total_wanted_w = jnp.maximum(wanted_w.sum(axis=-1), EPSILON_W)
    scale = jnp.minimum(MAX_SHARE * aggregate_w / total_wanted_w, 1)
    appliance_w = wanted_w * scale[..., None]
    residual_w = jnp.maximum(aggregate_w - appliance_w.sum(axis=-1), 0)
    doubt_w = jnp.where(is_running, 1 - on, on) * jnp.minimum(level_w, aggregate_w[..., None])
    return {"appliances": appliance_w, "residual": residual_w, "on": on, "doubt": doubt_w}
