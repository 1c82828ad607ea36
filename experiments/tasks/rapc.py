"""RAPC-Net on the engine."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from data_pipeline.windows import Geometry, Targets
from experiments.engine.task import Outputs, Task
from rapc import losses, regions, weighting
from rapc.activations import OutputActivation
from rapc.model import RapcNet


class LossUnits(NamedTuple):
    """How many watts count as an error of 1, in each of the loss terms."""

    power_w: ArrayLike = 1.0
    residual_w: float = 1.0
    physical_w: float = 1.0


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
    output_activation: OutputActivation = "straight-through"
    """What keeps the outputs from being negative. The paper does not say."""
    loss_units: Literal["watts", "mixed", "standardised"] = "standardised"
    """`standardised` measures each term's error in its target's standard deviations, and `mixed` does so in the two
    Huber terms alone. The paper states watts for the two physical terms, and no unit for the others."""

    region_names = regions.REGIONS
    windows_joined = 512

    def network(self) -> nn.Module:
        return RapcNet(len(self.scaling.appliances), self.residual_branch, self.geometry.length, self.output_activation)

    def rescale(self, outputs: Outputs) -> Outputs:
        scale_w = {"appliances": self.per_appliance("std_w"), "residual": jnp.float32(self.scaling.residual_std_w)}
        return {name: values * scale_w[name] for name, values in outputs.items()}

    def _loss_units(self) -> LossUnits:
        if self.loss_units == "watts":
            return LossUnits()
        physical_w = self.scaling.aggregate_std_w if self.loss_units == "standardised" else 1.0
        return LossUnits(self.per_appliance("std_w"), self.scaling.residual_std_w, physical_w)

    def terms(self, outputs: Outputs, targets: Targets) -> dict[str, Array]:
        predicted_w = outputs["appliances"]
        aggregate_w, true_w, on, known = targets
        units = self._loss_units()
        weights = weighting.sample_weights(on, self.per_appliance("on_ratio"), self.alpha_max, self.beta_max)
        terms = {"power": self.lambda_power * losses.power(predicted_w, true_w, known, weights, units.power_w)}
        if self.residual_branch:
            residual_w = outputs["residual"]
            residual = losses.residual(predicted_w, residual_w, aggregate_w, true_w, known, units.residual_w)
            reconstruction_w = losses.reconstruction(predicted_w, residual_w, aggregate_w)
            terms["res"] = self.lambda_res * residual
            terms["agg"] = self.lambda_agg * reconstruction_w / units.physical_w
        terms["over"] = self.lambda_over * losses.overestimation(predicted_w, aggregate_w) / units.physical_w
        return {name: values.mean() for name, values in terms.items()}

    def region(self, outputs: Outputs, targets: Targets) -> Array:
        residual_w = outputs.get("residual", jnp.zeros(()))
        return regions.region(outputs["appliances"].sum(axis=-1), residual_w, targets.aggregate_w)
