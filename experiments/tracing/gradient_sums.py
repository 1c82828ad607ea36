"""Each loss term's gradient on a network's outputs and layers, split by region, for one member and one batch.

A region's part of a term's gradient is the part that flows back through the outputs of that region's samples. The parts
add up to the whole, even for a term that couples samples, such as a softmax over the batch.

In the shapes, `regions` has one more entry than the task has regions. The last is all samples together.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float, PRNGKeyArray

from data_pipeline.windows import Batch
from experiments.engine.step import prepare_batch
from experiments.engine.task import Task
from experiments.engine.types import Hparams, Outputs, Variables


class OutputSums(NamedTuple):
    """Sums over a region's samples, of the gradient of each sample's own loss on one of its outputs."""

    gradient: Float[Array, "regions terms"]
    magnitude: Float[Array, "regions terms"]
    opposed: Array
    """[regions, terms, terms]: the samples on which two terms pull in opposite directions."""
    inner_products: Float[Array, "regions terms terms"]


class GradientSums(NamedTuple):
    """What one batch adds to a trace. The sums of several batches can be added leaf by leaf."""

    samples: Float[Array, "regions"]
    outputs: dict[str, OutputSums]
    layers: dict[str, Float[Array, "regions terms terms"]]
    """The inner products between the terms' gradients on each top-level layer's parameters."""


def _inner_products(gradients: Float[Array, "regions terms ..."]) -> Float[Array, "regions terms terms"]:
    flat = gradients.reshape(*gradients.shape[:2], -1)
    return flat @ flat.swapaxes(1, 2)


def _with_total(by_region: Array) -> Array:
    """The same array with the sum over its regions as one more region."""
    return jnp.concatenate([by_region, by_region.sum(axis=0, keepdims=True)])


def _output_sums(gradients: Float[Array, "regions terms batch span ..."], counted_samples: Array) -> OutputSums:
    regions, terms, batch, span = gradients.shape[:4]
    # A term is a mean over the counted samples, so this gives the gradient of one sample's own loss.
    per_sample = gradients.reshape(regions, terms, batch * span, -1) * counted_samples
    is_opposed = jnp.einsum("rtnk,runk->rtun", per_sample, per_sample) < 0
    return OutputSums(
        gradient=per_sample.mean(axis=3).sum(axis=2),
        magnitude=abs(per_sample).mean(axis=3).sum(axis=2),
        opposed=is_opposed.sum(axis=3),
        inner_products=_inner_products(per_sample),
    )


def gradient_sums(task: Task, variables: Variables, hparams: Hparams, batch: Batch, key: PRNGKeyArray) -> GradientSums:
    """Take the gradients as a training step does: in training mode, and on the whole batch."""
    task = task.with_settings(hparams)
    (window_w, targets), dropout_key = prepare_batch(task, batch, key)

    def forward(params: Variables) -> Outputs:
        outputs, _ = task.apply(variables | {"params": params}, window_w, dropout_key)
        return outputs

    def terms(outputs: Outputs) -> Float[Array, "terms"]:
        return jnp.stack(list(task.terms(outputs, targets).values()))

    with task.execution.tuned_layers(train=True):
        outputs, backward = jax.vjp(forward, variables["params"])

    # Each term's gradient on the outputs, [terms, batch, span, ...], masked to each region in turn.
    is_counted = targets.known.any(axis=-1)
    in_region = jax.nn.one_hot(task.region(outputs, targets), len(task.region_names), axis=0) * is_counted[None]
    on_outputs = jax.jacrev(terms)(outputs)
    on_outputs = jax.tree.map(lambda gradient: jnp.einsum("rbs,tbs...->rtbs...", in_region, gradient), on_outputs)

    # One backward pass for each region and term. They go in turn, so that the memory is that of one.
    (on_params,) = lax.map(lambda by_term: lax.map(backward, by_term), on_outputs)

    def layer_sums(layer: Variables) -> Array:
        return jnp.asarray(sum(_inner_products(_with_total(leaf)) for leaf in jax.tree.leaves(layer)))

    return GradientSums(
        samples=_with_total(in_region.sum(axis=(1, 2))),
        outputs={name: _output_sums(_with_total(values), is_counted.sum()) for name, values in on_outputs.items()},
        layers={name: layer_sums(layer) for name, layer in on_params.items()},
    )
