"""Each loss term's gradient on a network's outputs and layers, split by region."""

from collections.abc import Iterator
from itertools import combinations, product
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from data_pipeline.windows import Batch, Windows
from experiments.engine.members import Member, take
from experiments.engine.step import corrupted
from experiments.engine.task import Task, Variables
from experiments.inference.model import member_label
from experiments.progress import Advance, ignore

ALL = "all"
WEIGHTS = "weights"
COLUMNS = ["model", "seed", "region", "measure", "target", "term", "other", "value"]


def _gram(gradients: Array) -> Array:
    """[regions, terms, ...] to the inner products between terms, [regions, terms, terms]."""
    flat = gradients.reshape(*gradients.shape[:2], -1)
    return flat @ flat.swapaxes(1, 2)


def _with_all(by_region: Array) -> Array:
    return jnp.concatenate([by_region, by_region.sum(axis=0, keepdims=True)])


class Probe:
    """Takes gradients as a training step does: in training mode, on whole batches.

    A region's part of a term's gradient is the part that flows back through its samples' outputs. The
    parts add up to the whole, even for a term that couples samples, such as a softmax over the batch.
    """

    def __init__(self, task: Task, windows: Windows, batches: int) -> None:
        self._task = task
        self._batches = windows.batch(windows.shuffled(0, 0, batches, task.batch_size))
        self._sums = jax.jit(self._batch_sums)
        # JAX returns dicts sorted by key, so the network's and the loss's own orders are noted while tracing.
        self._layers: list[str] = []
        self._terms: list[str] = []
        jax.eval_shape(lambda key: self._layers.extend(task.init(key)["params"]), jax.random.key(0))

    def _batch_sums(self, variables: Variables, numbers: dict[str, Array], batch: Batch, key: Array) -> dict[str, Any]:
        task = self._task.with_settings(numbers)
        (window_w, targets), dropout_key = corrupted(task, batch, key)
        outputs, pull_back = jax.vjp(
            lambda params: task.apply(variables | {"params": params}, window_w, dropout_key)[0],
            variables["params"],
        )
        self._terms = list(task.terms(outputs, targets))
        on_outputs = jax.jacrev(lambda outputs: jnp.stack(list(task.terms(outputs, targets).values())))(outputs)
        counted = targets.known.any(axis=-1)
        inside = jax.nn.one_hot(task.region(outputs, targets), len(task.region_names), axis=0) * counted[None]

        def by_region(gradient: Array) -> Array:
            return jnp.einsum("rbs,tbs...->rtbs...", inside, gradient)

        split = jax.tree.map(by_region, on_outputs)
        (on_params,) = jax.lax.map(lambda terms: jax.lax.map(pull_back, terms), split)
        sums: dict[str, Any] = {"samples": _with_all(inside.sum(axis=(1, 2))), "outputs": {}, "layers": {}}
        for name, gradient in split.items():
            # Terms are means over the batch, so this is the slope of one sample's own loss.
            each = _with_all(gradient).reshape(-1, len(self._terms), counted.size, outputs[name].size // counted.size)
            each = each * counted.sum()
            opposed = jnp.einsum("rtnk,runk->rtun", each, each) < 0
            sums["outputs"][name] = {
                "gradient": each.mean(axis=3).sum(axis=2),
                "magnitude": abs(each).mean(axis=3).sum(axis=2),
                "opposed": opposed.sum(axis=3),
                "gram": _gram(each),
            }
        for layer, leaves in on_params.items():
            sums["layers"][layer] = sum(_gram(_with_all(leaf)) for leaf in jax.tree.leaves(leaves))
        return sums

    def _rows(self, sums: dict[str, Any], batches: int) -> Iterator[tuple]:
        terms, samples = list(enumerate(self._terms)), sums["samples"]
        layers = {layer: sums["layers"][layer] for layer in self._layers}
        layers[WEIGHTS] = sum(layers.values())
        grams = {name: output["gram"] for name, output in sums["outputs"].items()} | {WEIGHTS: layers[WEIGHTS]}
        for r, region in enumerate([*self._task.region_names, ALL]):
            yield region, "share", "", "", "", samples[r] / samples[-1]
            for (name, output), (t, term) in product(sums["outputs"].items(), terms):
                yield region, "gradient", name, term, "", output["gradient"][r, t] / samples[r]
                yield region, "magnitude", name, term, "", output["magnitude"][r, t] / samples[r]
            for (layer, gram), (t, term) in product(layers.items(), terms):
                yield region, "norm", layer, term, "", np.sqrt(gram[r, t, t] / batches)
            for (t, term), (u, other) in combinations(terms, 2):
                for name, gram in grams.items():
                    yield region, "cosine", name, term, other, gram[r, t, u] / np.sqrt(gram[r, t, t] * gram[r, u, u])
                for name, output in sums["outputs"].items():
                    yield region, "opposed", name, term, other, output["opposed"][r, t, u] / samples[r]

    def __call__(
        self, model: str, members: list[Member], variables: Variables, advance: Advance = ignore
    ) -> pd.DataFrame:
        """Long rows for each member. What has nothing to measure, such as the cosine of a zero gradient, is NaN."""
        rows, batches = [], len(self._batches.window_w)
        for index, member in enumerate(members):
            own = take(variables, index), member.traced(self._task)
            found = [self._sums(*own, take(self._batches, at), jax.random.key(at)) for at in range(batches)]
            sums = jax.tree.map(lambda *parts: np.sum(parts, axis=0, dtype=np.float64), *found)
            with np.errstate(invalid="ignore", divide="ignore"):
                rows += [(member_label(model, member.variant), member.seed, *row) for row in self._rows(sums, batches)]
            advance(1)
        return pd.DataFrame(rows, columns=COLUMNS)
