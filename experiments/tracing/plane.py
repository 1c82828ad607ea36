"""RAPC-Net's loss gradients over the plane of target sum against residual (section 3.4)."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from jaxtyping import Float

from data_pipeline.scaling import Scaling
from data_pipeline.windows import Targets
from experiments.tasks.rapc import Rapc

AGGREGATE_W = 1000.0
TRUE_W = 600.0
# The grid, in shares of the aggregate. Its offset keeps every point off the kinks of the default sample's loss.
GRID_OFFSET = 0.014
GRID_STEP = 0.02
TARGET_SUM_END = 1.42
RESIDUAL_END = 1.22

Point = Float[Array, "2"]
"""A predicted target sum and a predicted residual, in watts."""


def _grid_w(aggregate_w: float) -> Float[Array, "points 2"]:
    target_sums = np.arange(GRID_OFFSET, TARGET_SUM_END, GRID_STEP)
    residuals = np.arange(GRID_OFFSET, RESIDUAL_END, GRID_STEP)
    shares = np.stack(np.meshgrid(target_sums, residuals), axis=-1).reshape(-1, 2)
    return jnp.asarray(shares * aggregate_w, jnp.float32)


def plane(hparams: dict[str, float], aggregate_w: float = AGGREGATE_W, true_w: float = TRUE_W) -> pd.DataFrame:
    """Each weighted term and their total, with its two derivatives, at a grid of predictions for one sample.

    One appliance with a weight of 1 stands for the target sum. The terms are in watts, as section 3.4 reasons about
    them, because one sample has no standard deviation to divide by.
    """
    task = Rapc(Scaling(appliances=["targets"], on_ratio=[1.0]), loss_units="watts").with_settings(hparams)
    targets = Targets(
        aggregate_w=jnp.full((1, 1), aggregate_w),
        appliance_w=jnp.full((1, 1, 1), true_w),
        on=jnp.zeros((1, 1, 1), bool),
        known=jnp.ones((1, 1, 1), bool),
    )

    def outputs(point: Point) -> dict[str, Array]:
        return {"appliances": point[0].reshape(1, 1, 1), "residual": point[1].reshape(1, 1)}

    def terms(point: Point) -> dict[str, Array]:
        weighted = task.terms(outputs(point), targets)
        return weighted | {"total": jnp.asarray(sum(weighted.values()))}

    @jax.jit
    @jax.vmap
    def measure(point: Point) -> tuple[dict[str, Array], dict[str, Array], Array]:
        return terms(point), jax.jacrev(terms)(point), task.region(outputs(point), targets)

    points = _grid_w(aggregate_w)
    losses, gradients, regions = measure(points)
    grid = pd.DataFrame(np.asarray(points), columns=["target_sum_w", "residual_w"])
    grid["region"] = np.array(task.region_names)[regions.ravel()]

    frames = []
    # JAX sorts a dict's keys, so the terms' own order comes from a plain call.
    for term in terms(points[0]):
        d_target_sum, d_residual = gradients[term].T
        frames.append(grid.assign(term=term, loss=losses[term], d_target_sum=d_target_sum, d_residual=d_residual))
    return pd.concat(frames, ignore_index=True)
