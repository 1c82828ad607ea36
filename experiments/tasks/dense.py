"""RAPC-Dense on the engine."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from data_pipeline.choices import Augmentation
from data_pipeline.errors import InputError
from data_pipeline.labels import running_w
from data_pipeline.windows import Geometry, Targets
from experiments.engine.task import Outputs, Task, Variables
from rapc.dense import losses
from rapc.dense.model import DenseNet
from rapc.dense.sharing import share

MAX_LOOK_AHEAD_S = 3600
# From this period on, the first level keeps every sample.
_SLOW_S = 16
_WARM_UP_STEPS = 50
_DECAYING_SHARE = 0.7


@dataclass(frozen=True)
class RapcDense(Task):
    """A fixed budget of steps with a decaying rate, so the last epoch is kept and validation is optional."""

    learning_rate: float = 6e-3
    epochs: int = 10
    batch_size: int = 8
    patience: int = 0
    plateau_patience: int = 0
    steps_per_epoch: int = 600
    augmentation: Augmentation = "all"
    width: int = 48
    look_ahead_s: int | None = None
    dropout_percent: int = 10
    muon: bool = True
    weight_decay: float = 0.05
    lambda_level: float = 1.0

    fixed_budget = True
    padded = True
    gives_probabilities = True
    takes_new_appliances = True
    steps_per_call = 25
    windows_joined = 128

    def __post_init__(self) -> None:
        if not self.width or not self.steps_per_epoch or self.dropout_percent >= 100:
            raise InputError("width and steps_per_epoch must be 1 or more, and dropout_percent under 100.")
        if (self.look_ahead_s or 0) > MAX_LOOK_AHEAD_S:
            raise InputError(f"look_ahead_s is at most {MAX_LOOK_AHEAD_S}. Leave it out for the model that sees ahead.")

    def network(self) -> DenseNet:
        period_s = self.scaling.period_s
        ahead = None if self.look_ahead_s is None else int(self.look_ahead_s // period_s)
        fine = (4,) if ahead is None or ahead >= 3 else (1, 4)
        strides = (*((1,) if period_s >= _SLOW_S else fine), 4, 4)
        return DenseNet(len(self.scaling.appliances), strides, self.width, ahead, self.dropout_percent / 100)

    @property
    def geometry(self) -> Geometry:
        network = self.network()
        return Geometry(network.reach[0], 4 * network.grain, network.reach[1])

    @property
    def training_geometry(self) -> Geometry:
        return Geometry(0, 32 * self.network().grain, 0)

    @property
    def delay(self) -> int:
        return self.geometry.after

    def inputs(self, window_w: Array) -> Array:
        """Watts, in full precision: the network takes their differences."""
        return window_w

    def _running_w(self) -> np.ndarray:
        return running_w(np.array(self.scaling.threshold_w, np.float32))

    def terms(self, outputs: Outputs, targets: Targets) -> dict[str, Array]:
        running = targets.appliance_w >= self._running_w()[None, None]
        # A CPU vectorises these only once the short axis of appliances is gone.
        flat = jax.tree.map(jnp.ravel, (running, targets.appliance_w, targets.known))
        running, true_w, known = jax.lax.optimization_barrier(flat)
        each = {
            "state": losses.state(outputs["state"].ravel(), running),
            "level": self.lambda_level * losses.level(outputs["level_w"].ravel(), true_w, running),
        }
        return {name: (known * values).sum() / targets.aggregate_w.size for name, values in each.items()}

    def estimate(self, outputs: Outputs, window_w: Array) -> Outputs:
        span = slice(self.geometry.before, window_w.shape[1] - self.geometry.after)
        # A little over the threshold, so that an appliance which has to share the aggregate still counts as ON.
        least_w = 1.02 * self._running_w()[None, None]
        return share(window_w[:, span], outputs["state"][:, span], outputs["level_w"][:, span], least_w)

    def optimiser(self) -> optax.GradientTransformation:
        def matrices(params: Variables) -> Variables:
            kernel = optax.contrib.MuonDimensionNumbers((0, 1), 2)
            return jax.tree.map(lambda leaf: kernel if self.muon and leaf.ndim == 3 else None, params)

        shaped = {"muon_weight_dimension_numbers": matrices, "consistent_rms": 0.2, "ns_steps": 4}
        muon = partial(optax.contrib.muon, -1.0, adam_b2=0.99, **shaped)
        return optax.inject_hyperparams(lambda decay: muon(weight_decay=decay))(self.weight_decay)

    def schedule(self, step: Array) -> Array:
        left = 1 - step / (self.epochs * self.steps_per_epoch)
        return jnp.minimum(jnp.minimum((step + 1) / _WARM_UP_STEPS, left / _DECAYING_SHARE), 1)

    def for_fine_tuning(self) -> Self:
        return replace(self, augmentation="gentle", epochs=2)

    def adopt(self, fresh: Variables, pretrained: Variables) -> Variables:
        """The heads take the columns of the appliances that both models have."""
        own = jnp.asarray(pretrained["columns"])

        def head(new: Array, old: Array) -> Array:
            by_appliance = [leaf.reshape(*leaf.shape[:-1], self.network().strides[0], -1) for leaf in (new, old)]
            kept = jnp.broadcast_to(own >= 0, by_appliance[0].shape)
            return jnp.where(kept, by_appliance[1][..., own], by_appliance[0]).reshape(new.shape)

        params = pretrained["params"]
        heads = {name: jax.tree.map(head, fresh["params"][name], params[name]) for name in ("state", "level")}
        return {"params": params | heads}
