"""A trace of gradients as a table: the same few batches through each member, and one row for each measure."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations, product
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from jax import Array

from data_pipeline.progress import Advance, ignore
from data_pipeline.windows import Batch, Windows
from experiments.engine.members import Member, take
from experiments.engine.task import Task
from experiments.engine.types import Variables
from experiments.inference.model import member_label
from experiments.tracing.gradient_sums import GradientSums, gradient_sums

ALL = "all"
"""The region that holds every sample."""
WEIGHTS = "weights"
"""The target that stands for all layers together."""


class Measure(NamedTuple):
    """One number of a trace. `target` is an output or a layer, and `other` is the second term of a pair."""

    region: str
    measure: str
    value: Any
    target: str = ""
    term: str = ""
    other: str = ""


COLUMNS = ["model", "seed", "region", "measure", "target", "term", "other", "value"]


def _layers_and_terms(task: Task, batch: Batch) -> tuple[list[str], list[str]]:
    """The names in the network's and the loss's own orders. JAX sorts a dict's keys, so they are noted in a trace."""
    layers: list[str] = []
    terms: list[str] = []

    def note_names(key: Array, batch: Batch) -> None:
        variables = task.init(key)
        outputs, _ = task.apply(variables, batch.window_w)
        layers.extend(variables["params"])
        terms.extend(task.terms(outputs, batch.targets))

    jax.eval_shape(note_names, jax.random.key(0), batch)
    return layers, terms


class Probe:
    """Traces the gradients on a fixed sample of training batches."""

    def __init__(self, task: Task, windows: Windows, batches: int) -> None:
        self._task = task
        order = windows.shuffled(seed=0, epoch=0, steps=batches, batch_size=task.recipe.batch_size)
        stacked = windows.batch(order)
        self._batches = [take(stacked, index) for index in range(batches)]
        self._gradient_sums = jax.jit(partial(gradient_sums, task))
        self._layers, self._terms = _layers_and_terms(task, self._batches[0])

    def __call__(
        self, model: str, members: list[Member], variables: Variables, advance: Advance = ignore
    ) -> pd.DataFrame:
        """The measures of each member. One with nothing to measure, such as the cosine of a zero gradient, is NaN."""
        rows = []
        for index, member in enumerate(members):
            sums = self._sum_over_batches(take(variables, index), member)
            who = {"model": member_label(model, member.variant), "seed": member.seed}
            with np.errstate(invalid="ignore", divide="ignore"):
                for place, region in enumerate([*self._task.region_names, ALL]):
                    measures = self._measures(region, take(sums, place), all_samples=float(sums.samples[-1]))
                    rows += [who | measure._asdict() for measure in measures]
            advance(1)
        return pd.DataFrame(rows, columns=COLUMNS)

    def _sum_over_batches(self, variables: Variables, member: Member) -> GradientSums:
        hparams = member.all_hparams(self._task)
        sums = [
            self._gradient_sums(variables, hparams, batch, jax.random.key(index))
            for index, batch in enumerate(self._batches)
        ]
        return jax.tree.map(lambda *parts: np.sum(parts, axis=0, dtype=np.float64), *sums)

    def _measures(self, region: str, sums: GradientSums, all_samples: float) -> Iterator[Measure]:
        """The measures of one region, from its own sums."""
        row = partial(Measure, region)
        terms = list(enumerate(self._terms))
        layers: dict[str, Any] = {layer: sums.layers[layer] for layer in self._layers}
        layers[WEIGHTS] = np.sum(list(layers.values()), axis=0)

        yield row("share", sums.samples / all_samples)
        for (name, output), (t, term) in product(sums.outputs.items(), terms):
            yield row("gradient", output.gradient[t] / sums.samples, name, term)
            yield row("magnitude", output.magnitude[t] / sums.samples, name, term)
        for (layer, products), (t, term) in product(layers.items(), terms):
            yield row("norm", np.sqrt(products[t, t] / len(self._batches)), layer, term)

        inner_products = {name: output.inner_products for name, output in sums.outputs.items()}
        inner_products[WEIGHTS] = layers[WEIGHTS]
        for (t, term), (u, other) in combinations(terms, 2):
            for name, products in inner_products.items():
                yield row("cosine", products[t, u] / np.sqrt(products[t, t] * products[u, u]), name, term, other)
            for name, output in sums.outputs.items():
                yield row("opposed", output.opposed[t, u] / sums.samples, name, term, other)
