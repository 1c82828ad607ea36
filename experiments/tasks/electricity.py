"""ELECTRIcity as a task: BERT4NILM's network, pre-trained without labels and then trained without masking."""

from dataclasses import dataclass

import flax.linen as nn
import optax
from jax import Array
from jaxtyping import Float

from bertnilm import losses
from bertnilm.baselines.electricity import GeneratorDiscriminator
from bertnilm.model import Recurrence
from data_pipeline.windows import Targets
from experiments.engine.recipe import Recipe
from experiments.engine.task import Task
from experiments.engine.types import Outputs, Variables
from experiments.tasks.bert import Bert, SequenceRecipe

GENERATOR_WIDTH = 64


@dataclass(frozen=True)
class ElectricityRecipe(SequenceRecipe):
    """Ten epochs of pre-training, and ninety with labels."""

    epochs: int = 90
    mask_share: float = 0.25
    """The share of a window's positions that are masked in pre-training."""
    pretraining_epochs: int = 10
    """The epochs of pre-training, and never more than `epochs`."""

    def pretraining(self, task: Task) -> Task | None:
        if not self.pretraining_epochs:
            return None
        epochs = min(self.pretraining_epochs, self.epochs)
        return Pretraining(task.scaling).with_settings(task.settings() | {"epochs": epochs})

    def load_pretrained(self, task: Task, fresh: Variables, pretrained: Variables) -> Variables:
        """After pre-training, the discriminator's weights under a new output layer. In fine-tuning, all weights."""
        if "discriminator" not in pretrained["params"]:
            return super().load_pretrained(task, fresh, pretrained)
        params = pretrained["params"]["discriminator"]
        decoder = params["decoder"] | {"out": fresh["params"]["decoder"]["out"]}
        return {"params": params | {"decoder": decoder}}


@dataclass(frozen=True)
class Electricity(Bert):
    """The main training, which differs from BERT4NILM's only in its recipe."""

    recipe: Recipe = ElectricityRecipe()
    recurrence: Recurrence = "none"

    reconstructed = True


@dataclass(frozen=True)
class Pretraining(Bert):
    """A narrow generator restores masked samples, and the main network learns to tell them from real ones."""

    recipe: ElectricityRecipe = ElectricityRecipe()

    def network(self) -> nn.Module:
        discriminator = super().network().clone(outputs=1)
        generator = discriminator.clone(width=min(GENERATOR_WIDTH, self.width))
        return GeneratorDiscriminator(generator, discriminator, self.recipe.mask_share)

    def rescale(self, outputs: Outputs) -> Outputs:
        """No output is an appliance's power, so none is in watts."""
        return outputs

    def terms(self, outputs: Outputs, targets: Targets) -> dict[str, Float[Array, ""]]:
        generated, window, is_masked = outputs["generated"], outputs["window"], outputs["is_masked"]
        return {
            "mse": losses.squared_error(generated, window, is_masked).mean(),
            "kl": losses.kl(generated, window, is_masked, self.loss_form).mean(),
            "detection": optax.sigmoid_binary_cross_entropy(outputs["replaced_logit"], is_masked).mean(),
        }

    def selection_score(self, outputs: Outputs, targets: Targets, loss: Float[Array, ""]) -> Float[Array, ""]:
        return -loss
