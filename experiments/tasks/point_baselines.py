"""RAPC-Net's baselines on the engine, under its recipe."""

from dataclasses import dataclass

import flax.linen as nn
import jax.numpy as jnp
import optax
from jax import Array

from data_pipeline.windows import Targets
from experiments.engine.task import Outputs
from experiments.tasks.rapc import PointTask
from rapc.baselines.cnn import CnnNet
from rapc.baselines.ma_nilm import MaNilmNet
from rapc.baselines.matnilm import MatNilmNet


@dataclass(frozen=True)
class Regression(PointTask):
    """Squared error, in standard deviations of each appliance's power."""

    reconstructed = True

    def terms(self, outputs: Outputs, targets: Targets) -> dict[str, Array]:
        error = outputs["appliances"] - targets.appliance_w / self.per_appliance("std_w")
        return {"mse": jnp.where(targets.known, error**2, 0).mean()}

    def watts(self, outputs: Outputs) -> Array:
        return nn.relu(outputs["appliances"]) * self.per_appliance("std_w")


@dataclass(frozen=True)
class Cnn(Regression):
    def network(self) -> nn.Module:
        return CnnNet(len(self.scaling.appliances))


@dataclass(frozen=True)
class MaNilm(Regression):
    def network(self) -> nn.Module:
        return MaNilmNet(len(self.scaling.appliances))


@dataclass(frozen=True)
class MatNilm(Regression):
    windows_per_call = 32

    def network(self) -> nn.Module:
        return MatNilmNet(len(self.scaling.appliances))

    def terms(self, outputs: Outputs, targets: Targets) -> dict[str, Array]:
        cross_entropy = optax.sigmoid_binary_cross_entropy(outputs["state"], targets.on)
        return super().terms(outputs, targets) | {"state": jnp.where(targets.known, cross_entropy, 0).mean()}
