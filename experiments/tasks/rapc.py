"""RAPC-Net as a task: its window, its units and its loss (Equation 20)."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike
from jaxtyping import Float, Int

from data_pipeline.windows import Geometry, Targets
from experiments.engine.task import Task
from experiments.engine.types import Outputs, Variables
from rapc import losses, regions, weighting
from rapc.activations import OutputActivation
from rapc.model import WINDOW_LENGTH, RapcNet


class LossUnits(NamedTuple):
    """How many watts count as an error of 1, in each of the loss terms."""

    power_w: ArrayLike = 1.0
    residual_w: float = 1.0
    physical_w: float = 1.0


@dataclass(frozen=True)
class Rapc(Task):
    """RAPC-Net with the paper's final loss weights. Its recipe is the engine's default."""

    context: int = WINDOW_LENGTH // 2
    """The samples on either side of the one that a window predicts."""
    lambda_power: float = 1.0
    """The weight of the appliances' Huber loss (Equation 14)."""
    lambda_res: float = 0.2
    """The weight of the residual's Huber loss (Equation 19)."""
    lambda_agg: float = 0.3
    """The weight of the error in reconstructing the aggregate (Equation 17)."""
    lambda_over: float = 0.1
    """The weight of the appliances' excess over the aggregate (Equation 18)."""
    alpha_max: float = 3.5
    """The most that a rare appliance may weigh (Equation 10). 1 weighs all appliances alike."""
    beta_max: float = 20.0
    """The most extra weight that an ON sample may have (Equation 11). 0 weighs ON and OFF samples alike."""
    residual_branch: bool = True
    """Whether the network also predicts the load that is no target appliance's."""
    output_activation: OutputActivation = "straight-through"
    """What keeps the outputs from being negative. The paper does not say."""
    loss_units: Literal["watts", "mixed", "standardised"] = "standardised"
    """standardised measures each term's error in its target's standard deviations, and mixed does so in the two Huber
    terms alone. The paper states watts for the two physical terms, and no unit for the others."""

    region_names = regions.REGIONS
    windows_per_chunk = 512

    @property
    def geometry(self) -> Geometry:
        """Equation 2: a window predicts the sample at its centre."""
        return Geometry(before=self.context, span=1, after=self.context)

    def network(self) -> nn.Module:
        return RapcNet(len(self.scaling.appliances), self.residual_branch, self.geometry.length, self.output_activation)

    def rescale(self, outputs: Outputs) -> Outputs:
        """Each output times its target's standard deviation in the training data, which gives watts."""
        std_w = {"appliances": self.per_appliance("std_w"), "residual": jnp.float32(self.scaling.residual_std_w)}
        return {name: values * std_w[name] for name, values in outputs.items()}

    def predict(self, variables: Variables, chunk_w: Float[Array, "batch time"]) -> Outputs:
        """The windows of a chunk share their convolutions."""
        outputs, _ = self.execution.apply(self.network(), variables, self.inputs(chunk_w), None, "predict_recording")
        return self.estimate(self.rescale(outputs), chunk_w)

    def terms(self, outputs: Outputs, targets: Targets) -> dict[str, Float[Array, ""]]:
        """Equation 20: λ_power L_power + λ_res L_res + λ_agg L_agg + λ_over L_over, term by term."""
        predicted_w = outputs["appliances"]
        aggregate_w, true_w, on, known = targets
        units = self._loss_units()

        weights = weighting.sample_weights(on, self.per_appliance("on_ratio"), self.alpha_max, self.beta_max)
        power = losses.power(predicted_w, true_w, known, weights, units.power_w)
        terms = {"power": self.lambda_power * power.mean()}

        if self.residual_branch:
            residual_w = outputs["residual"]
            residual = losses.residual(predicted_w, residual_w, aggregate_w, true_w, known, units.residual_w)
            reconstruction_w = losses.reconstruction(predicted_w, residual_w, aggregate_w)
            terms["res"] = self.lambda_res * residual.mean()
            terms["agg"] = self.lambda_agg * reconstruction_w.mean() / units.physical_w

        overestimation_w = losses.overestimation(predicted_w, aggregate_w)
        terms["over"] = self.lambda_over * overestimation_w.mean() / units.physical_w
        return terms

    def _loss_units(self) -> LossUnits:
        if self.loss_units == "watts":
            return LossUnits()
        physical_w = self.scaling.aggregate_std_w if self.loss_units == "standardised" else 1.0
        return LossUnits(self.per_appliance("std_w"), self.scaling.residual_std_w, physical_w)

    def region(self, outputs: Outputs, targets: Targets) -> Int[Array, "batch span"]:
        target_sum_w = outputs["appliances"].sum(axis=-1)
        residual_w = outputs.get("residual", jnp.zeros_like(target_sum_w))
        return regions.region(target_sum_w, residual_w, targets.aggregate_w)
