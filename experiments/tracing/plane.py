"""RAPC-Net's loss gradients over the plane of target sum against residual (section 3.4)."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from data_pipeline.scaling import Scaling
from data_pipeline.windows import Targets
from experiments.tasks.rapc import Rapc

AGGREGATE_W = 1000.0
TRUE_W = 600.0


def plane(hparams: dict[str, float], aggregate_w: float = AGGREGATE_W, true_w: float = TRUE_W) -> pd.DataFrame:
    """Each weighted term and their total, with its two derivatives, at a grid of predictions for one sample.

    One appliance of AAW weight 1 stands for the target sum. The grid lies off every kink of the default sample.
    The terms are in watts, as section 3.4 reasons about them: one sample has no deviation to standardise by.
    """
    task = Rapc(Scaling(appliances=["targets"], on_ratio=[1.0]), loss_units="watts").with_settings(hparams)
    known = jnp.ones((1, 1, 1), bool)
    targets = Targets(jnp.full((1, 1), aggregate_w), jnp.full((1, 1, 1), true_w), ~known, known)

    def outputs(point: Array) -> dict[str, Array]:
        return {"appliances": point[0].reshape(1, 1, 1), "residual": point[1].reshape(1, 1)}

    def terms(point: Array) -> dict[str, Array]:
        weighted = task.terms(outputs(point), targets)
        return weighted | {"total": jnp.asarray(sum(weighted.values()))}

    sum_w, residual_w = np.meshgrid(np.arange(0.014, 1.42, 0.02), np.arange(0.014, 1.22, 0.02))
    points = jnp.asarray(np.column_stack([sum_w.ravel(), residual_w.ravel()]) * aggregate_w, jnp.float32)
    values, slopes = jax.jit(jax.vmap(lambda point: (terms(point), jax.jacrev(terms)(point))))(points)
    regions = jax.vmap(lambda point: task.region(outputs(point), targets))(points).ravel()
    grid = pd.DataFrame(np.asarray(points), columns=["target_sum_w", "residual_w"])
    grid["region"] = np.array(task.region_names)[regions]
    frames = [
        grid.assign(term=term, loss=values[term], d_target_sum=slopes[term][:, 0], d_residual=slopes[term][:, 1])
        for term in terms(points[0])
    ]
    return pd.concat(frames, ignore_index=True)
