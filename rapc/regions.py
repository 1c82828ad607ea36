"""The three regions in which a prediction can lie (section 3.4)."""

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, Int

REGIONS = ("shortfall", "surplus", "infeasible")
SHORTFALL, SURPLUS, INFEASIBLE = range(len(REGIONS))


def region(
    target_sum_w: Float[Array, "*batch"], residual_w: Float[Array, "*batch"], aggregate_w: Float[Array, "*batch"]
) -> Int[Array, "*batch"]:
    """Each sample's index in `REGIONS`, from the sum of its predicted appliances and its predicted residual.

    - Shortfall: the appliances and the residual together do not exceed the aggregate.
    - Surplus: together they exceed it, though the appliances alone do not.
    - Infeasible: the appliances alone exceed it.
    """
    feasible_region = jnp.where(target_sum_w + residual_w > aggregate_w, SURPLUS, SHORTFALL)
    return jnp.where(target_sum_w > aggregate_w, INFEASIBLE, feasible_region)
