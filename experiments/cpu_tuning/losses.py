"""A layout for the targets of an elementwise loss."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import PyTree

from rapc.layers.device import tuned_for_cpu


def flatten_targets(targets: PyTree) -> PyTree:
    """Every array with one axis.

    A CPU vectorises along the last axis, which is the short one of the appliances. The barrier keeps XLA from moving
    the loss's operations back to that shape.
    """
    flat = jax.tree.map(jnp.ravel, targets)
    return lax.optimization_barrier(flat) if tuned_for_cpu() else flat
