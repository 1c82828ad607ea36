"""Small inputs that several test files need."""

from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
from matplotlib.figure import Figure

from data_pipeline.recording import Recording
from data_pipeline.scaling import Scaling
from data_pipeline.windows import Batch, Targets
from experiments.engine.recipe import Recipe
from experiments.engine.task import Task
from experiments.tasks import task_named
from experiments.tasks.bert import Bert
from experiments.tasks.dense import DenseRecipe
from experiments.tasks.rapc import Rapc


class Slight(nn.Module):
    appliances: int
    span: int

    @nn.compact
    def __call__(self, window, train):
        watts = nn.softplus(nn.Dense(self.appliances + 1)(window[:, : self.span, None]))
        return {"appliances": watts[..., 1:]} | ({"residual": watts[..., 0]} if self.span == 1 else {})


def lighten(monkeypatch):
    """Stand-ins for the papers' networks, Muon and drawing, which are slow and have their own tests."""
    for adapter in (Rapc, Bert):
        monkeypatch.setattr(adapter, "network", lambda task: Slight(len(task.scaling.appliances), task.geometry.span))
    monkeypatch.setattr(Rapc, "windows_per_chunk", 1)
    monkeypatch.setattr(Rapc, "predict", Task.predict)
    monkeypatch.setattr(DenseRecipe, "optimiser", Recipe.optimiser)
    monkeypatch.setattr(Figure, "savefig", lambda figure, to, **_: to.touch() if isinstance(to, Path) else None)


def recording(bins, aggregate_w=None, house="refit/1", period_s=8.0, **appliance_w):
    bins = np.asarray(bins, np.int64)
    aggregate_w = np.asarray(bins if aggregate_w is None else aggregate_w, np.float32)
    appliance_w = appliance_w or {"fridge": aggregate_w}
    columns = np.column_stack(list(appliance_w.values())).astype(np.float32)
    return Recording(house, period_s, bins * round(period_s * 1000), aggregate_w, tuple(appliance_w), columns)


def small(model, **settings):
    """A model for two appliances, as small as its settings allow and with no dropout."""
    task = task_named(model)
    smallest = {"context": 20, "window": 16, "width": 2 if model == "rapc-dense" else 8, "dropout_percent": 0}
    # A softplus lets no output hide at 0 W.
    smallest["output_activation"] = "softplus"
    applicable = {name: value for name, value in smallest.items() if name in task.settings()}
    return task.with_settings({"scaling": Scaling.nominal(2)} | applicable | settings)


def random_batch(task, size, seed=0):
    rng, geometry = np.random.default_rng(seed), task.training_geometry
    window_w = rng.gamma(1, 700, (size, geometry.length)).astype(np.float32)
    shape = (size, geometry.span, len(task.scaling.appliances))
    true_w = (rng.random(shape) * task.scaling.limit_w * (rng.random(shape) < 0.4)).astype(np.float32)
    centre_w = window_w[:, geometry.before : geometry.before + geometry.span]
    targets = Targets(centre_w, true_w, true_w >= task.scaling.threshold_w, np.ones(shape, bool))
    return Batch(window_w, targets)


def random_variables(task, seed=0, size=0.1):
    """Weights without compiling the initialiser, with no zero bias or unit scale to hide a fault."""

    rng = np.random.default_rng(seed)

    def draw(path, leaf):
        positive = path[-1].key in ("scale", "var")
        return (rng.uniform(0.5, 1.5, leaf.shape) if positive else rng.normal(0, size, leaf.shape)).astype(np.float32)

    return jax.tree.map_with_path(draw, task.variable_shapes())
