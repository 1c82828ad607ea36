"""The GRU+BERT paper's networks on the engine."""

from dataclasses import dataclass, replace
from typing import Self

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from bertnilm import losses, masking
from bertnilm.model import BertNet, Recurrence
from data_pipeline.errors import InputError
from data_pipeline.windows import Batch, Geometry, Targets
from experiments.engine.task import Outputs, Task
from experiments.evaluation import formulas


@dataclass(frozen=True)
class SequenceTask(Task):
    """A window to the power at each of its samples, by the paper's loss and recipe (sections 4.1-4.3)."""

    learning_rate: float = 1e-4
    patience: int = 0
    plateau_patience: int = 0
    stride: int = 240
    window: int = 480
    mains_cap_w: float = 6000.0
    loss_form: losses.Form = "code"
    lambda_kl: float = 1.0
    lambda_mse: float = 1.0
    lambda_margin: float = 1.0
    lambda_on: float = 1.0
    """Multiplies Table 2's weight for each appliance."""

    labels = "cleaned"
    steps_per_call = 8
    windows_per_call = 16

    def __post_init__(self) -> None:
        if self.window < 2 or self.window % 2:
            raise InputError(f"window must be an even number of samples, not {self.window}.")

    @property
    def geometry(self) -> Geometry:
        return Geometry(0, self.window, 0)

    def for_dataset(self, dataset: str) -> Self:
        return replace(self, stride=120, epochs=100, patience=5) if dataset == "redd" else self

    def standardise(self, window_w: Array) -> Array:
        return super().standardise(jnp.minimum(window_w, self.mains_cap_w))

    def _clamp(self, outputs: Outputs) -> tuple[Array, Array]:
        return losses.clamp(outputs["appliances"], self.per_appliance("limit_w"), self.per_appliance("threshold_w"))

    def watts(self, outputs: Outputs) -> Array:
        return self._clamp(outputs)[0]

    def terms(self, outputs: Outputs, targets: Targets) -> dict[str, Array]:
        """Equation 11. With several appliances (section 5.3), the mean of their losses."""
        predicted, true = outputs["appliances"], targets.appliance_w / self.per_appliance("limit_w")
        predicted_on, on, counted = self._clamp(outputs)[1], targets.on, targets.known
        on_error = losses.on_error(predicted, true, predicted_on, on, counted, self.loss_form)
        return {
            "kl": self.lambda_kl * losses.kl(predicted, true, counted, self.loss_form).mean(),
            "mse": self.lambda_mse * losses.squared_error(predicted, true, counted).mean(),
            "margin": self.lambda_margin * losses.margin(predicted_on, on, counted).mean(),
            "l1_on": self.lambda_on * (jnp.asarray(self.scaling.on_weight) * on_error).mean(),
        }

    def merit(self, outputs: Outputs, targets: Targets, loss: Array) -> Array:
        """F1 + accuracy - MRE, averaged over the appliances that the validation data meter."""
        predicted_w, predicted_on = self._clamp(outputs)
        parts = formulas.appliance_parts(predicted_w, targets.appliance_w, predicted_on, targets.on)
        sums = {name: jnp.sum(values, axis=(0, 1), where=targets.known) for name, values in parts.items()}
        scores = formulas.appliance_scores(sums)
        return jnp.nanmean(jnp.nan_to_num(scores["f1"]) + scores["accuracy"] - scores["mre"])


@dataclass(frozen=True)
class Bert(SequenceTask):
    recurrence: Recurrence = "gru"
    recurrence_last: bool = False
    convolution: bool = True
    width: int = 256
    dropout_percent: int = 10
    micro_batch: int = 4
    mask_share: float = 0.25

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width < 2 or self.width % 2 or self.dropout_percent >= 100:
            raise InputError("width must be an even number, and dropout_percent under 100.")

    def network(self) -> nn.Module:
        return BertNet(
            outputs=len(self.scaling.appliances),
            recurrence=self.recurrence,
            recurrence_last=self.recurrence_last,
            convolution=self.convolution,
            width=self.width,
            dropout=self.dropout_percent / 100,
            micro_batch=self.micro_batch,
        )

    def corrupt(self, batch: Batch, key: Array) -> Batch:
        """Masks the window. The loss then covers the chosen positions alone."""
        masked, chosen = masking.mask(self.standardise(batch.window_w), key, self.mask_share)
        window_w = masked * self.scaling.aggregate_std_w + self.scaling.aggregate_mean_w
        return Batch(window_w, batch.targets._replace(known=batch.targets.known & chosen[..., None]))
