"""The networks of the GRU+BERT paper as tasks, with its loss (Equation 11) and its recipe (sections 4.1 to 4.3)."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Self

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, PRNGKeyArray

from bertnilm import losses, masking
from bertnilm.model import BertNet, Recurrence
from data_pipeline.errors import InputError
from data_pipeline.windows import Batch, Geometry, Targets
from experiments import cpu_tuning
from experiments.engine.execution import Execution
from experiments.engine.recipe import Recipe
from experiments.engine.task import Task
from experiments.engine.types import Outputs
from experiments.evaluation import formulas
from experiments.tasks.checks import PERCENT, check_dropout


@dataclass(frozen=True)
class SequenceRecipe(Recipe):
    """The paper's recipe for UK-DALE: 20 whole epochs on cleaned labels."""

    learning_rate: float = 1e-4
    patience: int = 0
    plateau_patience: int = 0
    stride: int = 240

    labels = "cleaned"

    def for_dataset(self, dataset: str) -> Self:
        if dataset == "redd":
            return replace(self, stride=120, epochs=100, patience=5)
        return self


@dataclass(frozen=True)
class MaskedRecipe(SequenceRecipe):
    """The same with masked training (section 4.3)."""

    mask_share: float = 0.25
    """The share of a window's positions that are masked in training."""

    def mask_batch(self, task: Task, batch: Batch, key: PRNGKeyArray) -> Batch:
        """Mask the standardised windows. The loss then covers the chosen positions alone."""
        masked, chosen = masking.mask(task.standardise(batch.window_w), key, self.mask_share)
        masked_w = masked * task.scaling.aggregate_std_w + task.scaling.aggregate_mean_w
        known = batch.targets.known & chosen[..., None]
        return Batch(masked_w, batch.targets._replace(known=known))


@dataclass(frozen=True)
class TransformerExecution(Execution):
    """Adds the size of the transformer's micro-batches."""

    micro_batch: int = 4
    """The windows that the transformer takes at a time on a CPU. 0 takes the whole batch, as a GPU always does."""

    def tuned_layers(self, train: bool) -> AbstractContextManager:
        return cpu_tuning.tuned_layers(train, self.micro_batch)


@dataclass(frozen=True)
class SequenceTask(Task):
    """A window predicts the power at each of its samples. The network gives it as a share of the appliance's limit."""

    recipe: Recipe = SequenceRecipe()
    window: int = 480
    """The samples in one window."""
    mains_cap_w: float = 6000.0
    """The aggregate is capped at this many watts."""
    loss_form: losses.Form = "code"
    """Whether Equations 12 and 15 are as in the authors' code, or as printed in the paper."""
    lambda_kl: float = 1.0
    """The weight of the Kullback-Leibler divergence (Equation 12)."""
    lambda_mse: float = 1.0
    """The weight of the squared error (Equation 13)."""
    lambda_margin: float = 1.0
    """The weight of the soft margin on ON states (Equation 14)."""
    lambda_on: float = 1.0
    """Multiplies Table 2's weight for each appliance's absolute error while ON (Equation 15)."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.window < 2 or self.window % 2:
            raise InputError(f"window must be an even number of samples, not {self.window}.")

    @property
    def geometry(self) -> Geometry:
        return Geometry(before=0, span=self.window, after=0)

    def standardise(self, window_w: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
        return super().standardise(jnp.minimum(window_w, self.mains_cap_w))

    def rescale(self, outputs: Outputs) -> Outputs:
        return {"appliances": outputs["appliances"] * self.per_appliance("limit_w")}

    def estimate(self, outputs: Outputs, window_w: Float[Array, "batch time"]) -> Outputs:
        clamped_w, _ = self._clamp(outputs)
        return {"appliances": clamped_w}

    def _clamp(
        self, outputs: Outputs
    ) -> tuple[Float[Array, "batch time appliances"], Bool[Array, "batch time appliances"]]:
        limit_w = self.per_appliance("limit_w")
        return losses.clamp(outputs["appliances"] / limit_w, limit_w, self.per_appliance("threshold_w"))

    def terms(self, outputs: Outputs, targets: Targets) -> dict[str, Float[Array, ""]]:
        """Equation 11, term by term. With several appliances (section 5.3), each term is the mean of theirs."""
        limit_w = self.per_appliance("limit_w")
        predicted = outputs["appliances"] / limit_w
        true = targets.appliance_w / limit_w
        _, predicted_on = self._clamp(outputs)

        kl = losses.kl(predicted, true, targets.known, self.loss_form)
        squared_error = losses.squared_error(predicted, true, targets.known)
        margin = losses.margin(predicted_on, targets.on, targets.known)
        on_error = losses.on_error(predicted, true, predicted_on, targets.on, targets.known, self.loss_form)
        return {
            "kl": self.lambda_kl * kl.mean(),
            "mse": self.lambda_mse * squared_error.mean(),
            "margin": self.lambda_margin * margin.mean(),
            "l1_on": self.lambda_on * (jnp.asarray(self.scaling.on_weight) * on_error).mean(),
        }

    def selection_score(self, outputs: Outputs, targets: Targets, loss: Float[Array, ""]) -> Float[Array, ""]:
        """F1 + accuracy - mean relative error, averaged over the appliances that the validation data meter."""
        predicted_w, predicted_on = self._clamp(outputs)
        parts = formulas.appliance_parts(predicted_w, targets.appliance_w, predicted_on, targets.on)
        sums = {name: jnp.sum(values, axis=(0, 1), where=targets.known) for name, values in parts.items()}
        scores = formulas.appliance_scores(sums)
        return jnp.nanmean(jnp.nan_to_num(scores["f1"]) + scores["accuracy"] - scores["mre"])


@dataclass(frozen=True)
class Bert(SequenceTask):
    """BERT4NILM, GRU+BERT or Bi-GRU+BERT."""

    recipe: Recipe = MaskedRecipe()
    execution: Execution = TransformerExecution()
    recurrence: Recurrence = "gru"
    """none is BERT4NILM, gru is GRU+BERT, and bigru is Bi-GRU+BERT."""
    recurrence_last: bool = False
    """Put the GRU after the transformer, and not before it (section 5.2)."""
    convolution: bool = True
    """Whether the embedding has its convolution (section 5.1)."""
    width: int = 256
    """The features of the embedding and of the GRU."""
    dropout_percent: float = 10
    """The rate of every dropout layer."""
    fused_attention: bool = False
    """Use cuDNN's fused attention on a GPU. On every device it computes in bfloat16 and drops no attention weights."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_dropout(self.dropout_percent)
        if self.width < 2 or self.width % 2:
            raise InputError(f"width must be an even number, not {self.width}.")

    def network(self) -> nn.Module:
        return BertNet(
            outputs=len(self.scaling.appliances),
            recurrence=self.recurrence,
            recurrence_last=self.recurrence_last,
            convolution=self.convolution,
            width=self.width,
            dropout=self.dropout_percent / PERCENT,
            fused_attention=self.fused_attention,
        )
