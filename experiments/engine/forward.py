"""The outputs of several members for any number of windows, from one compilation.

A chunk is one window, or in prediction up to `Task.windows_per_chunk` neighbouring windows as one stretch of samples.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial

import jax
import numpy as np
from jax import Array
from jaxtyping import Float

from data_pipeline.prefetch import prefetch
from data_pipeline.windows import in_batches
from experiments.cpu_tuning import call_sizes
from experiments.engine.members import take, vmap_members
from experiments.engine.task import Task
from experiments.engine.types import Hparams, Outputs, Variables

Weights = tuple[Variables, Hparams]
"""All that a member predicts with."""
WindowSource = Callable[[np.ndarray], np.ndarray]
"""From the indices of some windows to their aggregate in watts, [windows, time]."""
HostOutputs = dict[str, np.ndarray]

# Another device is used only if it gets at least this many calls.
MIN_CALLS_PER_DEVICE = 8
# With two calls under way, an accelerator never waits for the host, nor a CPU's core for a small operation.
CALLS_UNDER_WAY = 2


def validation_outputs(task: Task, weights: Weights, window_w: Float[Array, "batch time"]) -> Outputs:
    """One member's outputs for training windows, as its loss takes them."""
    variables, hparams = weights
    with task.execution.tuned_layers(train=False):
        outputs, _ = task.with_settings(hparams).apply(variables, window_w)
    return outputs


def estimates(task: Task, weights: Weights, chunk_w: Float[Array, "batch time"]) -> Outputs:
    """One member's estimates for chunks of a recording, as users get them."""
    variables, hparams = weights
    with task.execution.tuned_layers(train=False):
        return task.with_settings(hparams).predict(variables, chunk_w)


class Forward:
    """A function of one member and a batch of chunks, vmapped over members and run over any number of chunks."""

    def __init__(self, function: Callable[[Weights, Array], Outputs], chunks_per_call: int, at_once: int) -> None:
        self._at_once = at_once
        self._compiled = jax.jit(vmap_members(function))
        self._chunks_per_call = math.ceil(chunks_per_call / at_once)

    @classmethod
    def for_validation(cls, task: Task, at_once: int = 1) -> "Forward":
        """Gives the outputs that the loss takes."""
        # A call's size is stated in prediction windows, and a training window may be longer than those.
        samples = call_sizes(task.network()).windows * task.geometry.span
        windows = math.ceil(samples / task.training_geometry.span)
        return cls(partial(validation_outputs, task), windows, at_once)

    @classmethod
    def for_prediction(cls, task: Task, at_once: int = 1) -> "Forward":
        """Gives the estimates that users get."""
        chunks = math.ceil(call_sizes(task.network()).windows / task.windows_per_chunk)
        return cls(partial(estimates, task), chunks, at_once)

    def on_device(self, weights: Weights, device: jax.Device | None = None) -> Callable[[np.ndarray], HostOutputs]:
        """A function from one batch of chunks to every member's outputs, [members, chunks, span, ...].

        The members go `at_once` at a time. The last one fills up the last group, so that all groups have one shape.
        """
        members = len(jax.tree.leaves(weights)[0])
        groups = jax.device_put([take(weights, index) for index in in_batches(members, self._at_once)], device)

        def run(chunk_w: np.ndarray) -> HostOutputs:
            outputs = [jax.device_get(self._compiled(group, chunk_w)) for group in groups]
            return take(concatenate(outputs, axis=0), slice(members))

        return run

    def batches(self, weights: Weights, chunks: WindowSource, count: int) -> Iterator[tuple[np.ndarray, HostOutputs]]:
        """For one call after another, the indices of its chunks and their outputs, [members, chunks, span, ...].

        The local devices take turns.
        """
        chunks_per_call = self._chunks_per_call
        devices = jax.local_devices()[: math.ceil(count / (MIN_CALLS_PER_DEVICE * chunks_per_call))]
        runners = [self.on_device(weights, device) for device in devices]

        def run(index: np.ndarray) -> tuple[np.ndarray, HostOutputs]:
            call_number = index[0] // chunks_per_call
            outputs = runners[call_number % len(runners)](chunks(index))
            # The last call is filled up with copies of its last chunk.
            real_chunks = slice(index[-1] - index[0] + 1)
            return index[real_chunks], take(outputs, (slice(None), real_chunks))

        threads = CALLS_UNDER_WAY * len(devices)
        return prefetch(run, in_batches(count, chunks_per_call), threads + len(devices), threads)

    def __call__(self, weights: Weights, chunks: WindowSource, count: int) -> HostOutputs:
        """The outputs for all chunks, [members, chunks, span, ...]."""
        # A copy lets go of the device's buffer, which takes far more memory than a small output does.
        copies = [jax.tree.map(np.array, outputs) for _, outputs in self.batches(weights, chunks, count)]
        return concatenate(copies, axis=1)


def concatenate(outputs: list[HostOutputs], axis: int) -> HostOutputs:
    """Join outputs name by name. A single one is not copied."""
    if len(outputs) == 1:
        return outputs[0]
    return jax.tree.map(lambda *leaves: np.concatenate(leaves, axis), *outputs)
