"""The three prediction regions of section 3.4."""

import jax.numpy as jnp
from jax import Array

REGIONS = ("shortfall", "surplus", "infeasible")


def region(target_sum_w: Array, residual_w: Array, aggregate_w: Array) -> Array:
    """Each sample's index in REGIONS.

    shortfall: appliances and residual together do not pass the aggregate. surplus: together they do, though the
    appliances alone do not. infeasible: the appliances alone pass it.
    """
    return jnp.where(target_sum_w > aggregate_w, 2, target_sum_w + residual_w > aggregate_w)
