"""RAPC-Dense as a task, with its recipe."""

from dataclasses import dataclass, replace
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jaxtyping import Float, Int, ScalarLike

from data_pipeline.choices import Augmentation
from data_pipeline.errors import InputError
from data_pipeline.labels import running_w
from data_pipeline.windows import Geometry, Targets
from experiments.engine.recipe import Recipe
from experiments.engine.task import Task
from experiments.engine.types import Outputs, Variables
from experiments.tasks.checks import PERCENT, check_dropout
from rapc.dense import losses
from rapc.dense.model import HEADS, DenseNet
from rapc.dense.sharing import share

MAX_LOOK_AHEAD_S = 3600
# Each level of the U-Net folds this many time steps into one. From `SLOW_PERIOD_S` on, the first level folds nothing.
STRIDE = 4
SLOW_PERIOD_S = 16
# The lengths of a window's span, in time steps of the coarsest level.
PREDICTED_STEPS = 4
TRAINING_STEPS = 32
# A running appliance asks for a little more than its threshold, so that it still counts as ON if it has to share.
THRESHOLD_MARGIN = 1.02
# In the loss, the appliances that run for minutes count for more, and those that run for hours count for less.
APPLIANCE_WEIGHTS = {"microwave": 4.0, "kettle": 4.0, "fridge": 0.7, "car_charger": 0.5, "heating_cooling": 0.4}

NEWTON_SCHULZ_STEPS = 4
ADAM_B2 = 0.99
# Muon's updates are scaled to about the size of Adam's, so that one learning rate serves both.
MUON_UPDATE_RMS = 0.2
WARM_UP_STEPS = 50
DECAYING_SHARE = 0.7
FINE_TUNING_EPOCHS = 2
FINE_TUNING_LEARNING_RATE = 1.5e-3


@dataclass(frozen=True)
class DenseRecipe(Recipe):
    """Muon for a fixed budget of steps. The rate decays to 0, so the last epoch is kept and validation is optional."""

    learning_rate: float = 6e-3
    epochs: int = 10
    batch_size: int = 8
    patience: int = 0
    plateau_patience: int = 0
    steps_per_epoch: int = 600
    augmentation: Augmentation = "all"
    muon: bool = True
    """Whether Muon updates the convolutions' kernels. Adam updates everything else."""
    weight_decay: float = 0.05
    """Of the kernels that Muon updates."""

    fixed_budget = True
    padded = True
    takes_new_appliances = True

    def __post_init__(self) -> None:
        if not self.steps_per_epoch:
            raise InputError("steps_per_epoch must be 1 or more for this model.")

    def optimiser(self, learning_rate: ScalarLike) -> optax.GradientTransformation:
        def as_matrix(param: Array) -> optax.contrib.MuonDimensionNumbers | None:
            """Muon sees a kernel as a matrix from its positions and input channels to its features."""
            if self.muon and param.ndim == 3:
                return optax.contrib.MuonDimensionNumbers(reduction_axis=(0, 1), output_axis=2)
            return None

        return optax.contrib.muon(
            learning_rate,
            ns_steps=NEWTON_SCHULZ_STEPS,
            weight_decay=self.weight_decay,
            adam_b2=ADAM_B2,
            muon_weight_dimension_numbers=lambda params: jax.tree.map(as_matrix, params),
            consistent_rms=MUON_UPDATE_RMS,
        )

    def schedule(self, step: Int[Array, "*members"]) -> Float[Array, "*members"]:
        """A linear warm-up, a level stretch, and a linear decay to 0."""
        total_steps = self.epochs * self.steps_per_epoch
        warm_up = optax.linear_schedule(0, 1, WARM_UP_STEPS)
        decay = optax.linear_schedule(1 / DECAYING_SHARE, 0, total_steps)
        return jnp.minimum(warm_up(step + 1), decay(step))

    def for_fine_tuning(self) -> Self:
        return replace(self, augmentation="gentle", epochs=FINE_TUNING_EPOCHS, learning_rate=FINE_TUNING_LEARNING_RATE)

    def load_pretrained(self, task: Task, fresh: Variables, pretrained: Variables) -> Variables:
        """All earlier weights. In the heads, an appliance that the earlier model lacks gets fresh ones."""
        columns = jnp.asarray(pretrained["appliance_index"])

        def merge(new: Array, old: Array) -> Array:
            # A head's features are [the samples of one time step, appliances].
            new_columns = new.reshape(*new.shape[:-1], -1, len(columns))
            old_columns = old.reshape(*new_columns.shape[:-1], -1)[..., columns]
            is_known = jnp.broadcast_to(columns >= 0, new_columns.shape)
            return jnp.where(is_known, old_columns, new_columns).reshape(new.shape)

        params = pretrained["params"]
        heads = {name: jax.tree.map(merge, fresh["params"][name], params[name]) for name in HEADS if name in params}
        return {"params": params | heads}


@dataclass(frozen=True)
class RapcDense(Task):
    """RAPC-Dense, which predicts every sample of a window of any length."""

    recipe: Recipe = DenseRecipe()
    width: int = 48
    """The channels of the finest level. The others have twice as many."""
    look_ahead_s: int | None = None
    """If given, no estimate depends on readings more than this many seconds later, so the model can run live."""
    dropout_percent: float = 10
    """The rate of dropout at the coarsest level."""
    lambda_level: float = 1.0
    """The weight of the error in a running appliance's power, beside the cross-entropy of its state."""
    weighs_appliances: bool = True
    """Whether appliances that run briefly, such as a kettle, count for more in the loss."""
    sees_base_load: bool = True
    """Whether the network is also given the base load, which shows loads that run for many hours."""
    two_levels: bool = True
    """Whether a running appliance chooses between a low level and a high one, which is read off the aggregate."""
    on_probability: float = 0.4
    """An appliance is taken to run where its probability is above this. It does not change the training."""

    windows_per_chunk = 128

    def __post_init__(self) -> None:
        super().__post_init__()
        check_dropout(self.dropout_percent)
        if not self.width:
            raise InputError("width must be 1 or more.")
        if (self.look_ahead_s or 0) > MAX_LOOK_AHEAD_S:
            raise InputError(f"look_ahead_s is at most {MAX_LOOK_AHEAD_S}. Leave it out for the model that sees ahead.")

    def network(self) -> DenseNet:
        period_s = self.scaling.period_s
        look_ahead = None if self.look_ahead_s is None else int(self.look_ahead_s // period_s)
        if period_s >= SLOW_PERIOD_S:
            strides: tuple[int, ...] = (1, STRIDE, STRIDE)
        elif look_ahead is not None and look_ahead < STRIDE - 1:
            # Folding the samples themselves would look further ahead than is allowed.
            strides = (1, STRIDE, STRIDE, STRIDE)
        else:
            strides = (STRIDE, STRIDE, STRIDE)
        return DenseNet(
            appliances=len(self.scaling.appliances),
            strides=strides,
            width=self.width,
            look_ahead=look_ahead,
            dropout=self.dropout_percent / PERCENT,
            dtype=self.execution.dtype,
            sees_base_load=self.sees_base_load,
            two_levels=self.two_levels,
        )

    @property
    def geometry(self) -> Geometry:
        network = self.network()
        before, after = network.receptive_field
        return Geometry(before, PREDICTED_STEPS * network.total_stride, after)

    @property
    def training_geometry(self) -> Geometry:
        """In training, every sample of a window counts, also those that see its padding."""
        return Geometry(before=0, span=TRAINING_STEPS * self.network().total_stride, after=0)

    @property
    def delay(self) -> int:
        return self.geometry.after

    def inputs(self, window_w: Float[Array, "batch time"]) -> Float[Array, "batch time"]:
        """The network takes watts in full precision, and makes its own features of them."""
        return window_w

    def estimate(self, outputs: Outputs, window_w: Float[Array, "batch time"]) -> Outputs:
        span = slice(self.geometry.before, window_w.shape[1] - self.geometry.after)
        least_w = THRESHOLD_MARGIN * self._running_w()
        state, level_w = outputs["state"][:, span], outputs["level_w"][:, span]
        return share(window_w[:, span], state, level_w, least_w, self.on_probability)

    def terms(self, outputs: Outputs, targets: Targets) -> dict[str, Float[Array, ""]]:
        """Each term is summed over the metered appliances, and averaged over the samples."""
        running = targets.appliance_w >= self._running_w()
        weight = targets.known * self._appliance_weights()
        # The losses are elementwise, and XLA vectorises them badly if the last axis is the short one of appliances.
        flat, running, true_w, weight = jax.tree.map(jnp.ravel, (outputs, running, targets.appliance_w, weight))
        state_loss = losses.state(flat["state"], running)
        if self.two_levels:
            level_loss = losses.two_levels(flat["high"], flat["low_w"], flat["high_w"], true_w, running)
        else:
            level_loss = losses.level(flat["level_w"], true_w, running)
        samples = targets.aggregate_w.size
        return {
            "state": (weight * state_loss).sum() / samples,
            "level": self.lambda_level * (weight * level_loss).sum() / samples,
        }

    def _appliance_weights(self) -> Float[Array, "1 1 appliances"]:
        weights = APPLIANCE_WEIGHTS if self.weighs_appliances else {}
        return jnp.array([weights.get(name, 1.0) for name in self.scaling.appliances])[None, None]

    def _running_w(self) -> Float[Array, "1 1 appliances"]:
        """The power from which each appliance counts as running, which may be under its threshold for scoring."""
        thresholds_w = np.array(self.scaling.threshold_w, np.float32)
        return jnp.asarray(running_w(thresholds_w))[None, None]
