"""ELECTRIcity on the engine: BERT4NILM's network, pre-trained and then trained unmasked."""

from dataclasses import dataclass, replace

import flax.linen as nn
import optax
from jax import Array

from bertnilm import losses
from bertnilm.baselines.electricity import Pretraining
from bertnilm.model import Recurrence
from data_pipeline.windows import Batch, Targets
from experiments.engine.task import Outputs, Task, Variables
from experiments.tasks.bert import Bert


@dataclass(frozen=True)
class Electricity(Bert):
    recurrence: Recurrence = "none"
    epochs: int = 90
    pretraining_epochs: int = 10
    """Never more than `epochs`."""

    reconstructed = True

    def corrupt(self, batch: Batch, key: Array) -> Batch:
        return batch

    def pretraining(self) -> Task | None:
        first = Filling(scaling=self.scaling, **self.settings())
        return replace(first, epochs=min(self.pretraining_epochs, self.epochs)) if self.pretraining_epochs else None

    def adopt(self, fresh: Variables, pretrained: Variables) -> Variables:
        """After pre-training, the discriminator's weights under a new output layer. In fine-tuning, all weights."""
        if "discriminator" not in pretrained["params"]:
            return super().adopt(fresh, pretrained)
        learnt = pretrained["params"]["discriminator"]
        return {"params": learnt | {"decoder": learnt["decoder"] | {"out": fresh["params"]["decoder"]["out"]}}}


@dataclass(frozen=True)
class Filling(Electricity):
    def network(self) -> nn.Module:
        main = super().network().clone(outputs=1)
        return Pretraining(main.clone(width=min(64, self.width)), main, self.mask_share)

    def terms(self, outputs: Outputs, targets: Targets) -> dict[str, Array]:
        restoring = outputs["restored"], outputs["window"], outputs["chosen"]
        return {
            "mse": losses.squared_error(*restoring).mean(),
            "kl": losses.kl(*restoring, self.loss_form).mean(),
            "detection": optax.sigmoid_binary_cross_entropy(outputs["filled"], outputs["chosen"]).mean(),
        }

    def merit(self, outputs: Outputs, targets: Targets, loss: Array) -> Array:
        return -loss
