"""RAPC-Net on the engine."""

from dataclasses import dataclass

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from data_pipeline.windows import Geometry, Targets
from experiments.engine.task import Outputs, Task
from rapc import losses, regions, weighting
from rapc.model import RapcNet


@dataclass(frozen=True)
class PointTask(Task):
    """A centred window to the power at its centre (Equation 2)."""

    context: int = 299
    """Samples on either side of the centre."""

    @property
    def geometry(self) -> Geometry:
        return Geometry(self.context, 1, self.context)


@dataclass(frozen=True)
class Rapc(PointTask):
    """Equation 20 with the paper's final weights. `alpha_max=1, beta_max=0` switches AAW off."""

    lambda_power: float = 1.0
    lambda_res: float = 0.2
    lambda_agg: float = 0.3
    lambda_over: float = 0.1
    alpha_max: float = 3.5
    beta_max: float = 20.0
    residual_branch: bool = True

    region_names = regions.REGIONS
    windows_joined = 512

    def network(self) -> nn.Module:
        return RapcNet(len(self.scaling.appliances), self.residual_branch, self.geometry.length)

    def rescale(self, outputs: Outputs) -> Outputs:
        scale_w = {"appliances": self.per_appliance("std_w"), "residual": jnp.float32(self.scaling.residual_std_w)}
        return {name: values * scale_w[name] for name, values in outputs.items()}

    def terms(self, outputs: Outputs, targets: Targets) -> dict[str, Array]:
        predicted_w = outputs["appliances"]
        aggregate_w, true_w, on, known = targets
        weights = weighting.sample_weights(on, self.per_appliance("on_ratio"), self.alpha_max, self.beta_max)
        terms = {"power": self.lambda_power * losses.power(predicted_w, true_w, known, weights)}
        if self.residual_branch:
            residual_w = outputs["residual"]
            terms["res"] = self.lambda_res * losses.residual(predicted_w, residual_w, aggregate_w, true_w, known)
            terms["agg"] = self.lambda_agg * losses.reconstruction(predicted_w, residual_w, aggregate_w)
        terms["over"] = self.lambda_over * losses.overestimation(predicted_w, aggregate_w)
        return {name: values.mean() for name, values in terms.items()}

    def region(self, outputs: Outputs, targets: Targets) -> Array:
        residual_w = outputs.get("residual", jnp.zeros(()))
        return regions.region(outputs["appliances"].sum(axis=-1), residual_w, targets.aggregate_w)
