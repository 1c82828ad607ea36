"""RAPC-Net's three baselines as tasks, with its window and its recipe."""

from dataclasses import dataclass

import flax.linen as nn
import jax.numpy as jnp
import optax
from jax import Array
from jaxtyping import Float

from data_pipeline.windows import Geometry, Targets
from experiments.engine.task import Task
from experiments.engine.types import Outputs
from rapc.baselines.cnn import CnnNet
from rapc.baselines.ma_nilm import MaNilmNet
from rapc.baselines.matnilm import MatNilmNet
from rapc.model import WINDOW_LENGTH


@dataclass(frozen=True)
class PointRegression(Task):
    """A window predicts the power at its centre, under a squared error in each appliance's standard deviations."""

    context: int = WINDOW_LENGTH // 2
    """The samples on either side of the one that a window predicts."""

    reconstructed = True

    @property
    def geometry(self) -> Geometry:
        return Geometry(before=self.context, span=1, after=self.context)

    def rescale(self, outputs: Outputs) -> Outputs:
        return outputs | {"appliances": outputs["appliances"] * self.per_appliance("std_w")}

    def estimate(self, outputs: Outputs, window_w: Float[Array, "batch time"]) -> Outputs:
        """A negative output counts as 0 W."""
        return {"appliances": nn.relu(outputs["appliances"])}

    def terms(self, outputs: Outputs, targets: Targets) -> dict[str, Float[Array, ""]]:
        error = (outputs["appliances"] - targets.appliance_w) / self.per_appliance("std_w")
        return {"mse": jnp.where(targets.known, optax.squared_error(error), 0).mean()}


@dataclass(frozen=True)
class Cnn(PointRegression):
    """A sequence-to-point CNN."""

    def network(self) -> nn.Module:
        return CnnNet(len(self.scaling.appliances))


@dataclass(frozen=True)
class MaNilm(PointRegression):
    """MA-NILM."""

    def network(self) -> nn.Module:
        return MaNilmNet(len(self.scaling.appliances))


@dataclass(frozen=True)
class MatNilm(PointRegression):
    """MATNilm, whose loss adds the cross-entropy of its ON states."""

    def network(self) -> nn.Module:
        return MatNilmNet(len(self.scaling.appliances))

    def terms(self, outputs: Outputs, targets: Targets) -> dict[str, Float[Array, ""]]:
        cross_entropy = optax.sigmoid_binary_cross_entropy(outputs["state"], targets.on)
        return super().terms(outputs, targets) | {"state": jnp.where(targets.known, cross_entropy, 0).mean()}
