"""A member's outputs for any number of windows, from one compilation."""

from collections.abc import Callable, Iterator

import jax
import numpy as np
from jax import Array

from data_pipeline.prefetch import prefetch
from data_pipeline.windows import in_batches
from experiments.engine.members import take
from experiments.engine.task import Outputs, Task, Variables
from rapc.layers.device import tuned_for_cpu

# A task's `windows_per_call` fits a CPU's cache. An accelerator needs this many times as much to be kept busy.
ACCELERATOR_CALL_FACTOR = 16


class Forward:
    """Gives the network's own outputs or, with `estimates`, what users get."""

    def __init__(self, task: Task, estimates: bool = False) -> None:
        def outputs(variables: Variables, numbers: dict[str, Array], window_w: Array) -> Outputs:
            own = task.with_settings(numbers)
            found = own.apply(variables, window_w)[0]
            return own.estimate(found, window_w) if estimates else found

        def row_by_row(variables: Variables, numbers: dict[str, Array], window_w: Array) -> Outputs:
            """A network that shares its work along a row of joined windows takes one such row at a time."""
            each_row = jax.vmap(outputs, in_axes=(None, None, 0))(variables, numbers, window_w[:, None])
            return jax.tree.map(lambda rows: rows[:, 0], each_row)

        if estimates:
            self._size = max(task.windows_per_call // task.windows_joined, 1)
        else:
            self._size = task.windows_per_call if task.geometry == task.training_geometry else task.batch_size
        on_accelerator = not tuned_for_cpu()
        if on_accelerator:
            self._size *= ACCELERATOR_CALL_FACTOR
        has_joined_rows = estimates and task.windows_joined > 1
        self.outputs = jax.jit(row_by_row if on_accelerator and has_joined_rows else outputs)

    def batches(
        self, variables: Variables, numbers: dict[str, Array], windows: Callable[[np.ndarray], np.ndarray], count: int
    ) -> Iterator[tuple[np.ndarray, Outputs]]:
        """Numbers of windows and their outputs, in order. `windows(index)` gives the inputs. Devices take turns."""
        devices = jax.local_devices()[: -(-count // (8 * self._size))]
        copies = [jax.device_put((variables, numbers), device) for device in devices]

        def run(index: np.ndarray) -> tuple[np.ndarray, Outputs]:
            outputs = self.outputs(*copies[index[0] // self._size % len(copies)], windows(index))
            real = slice(index[-1] - index[0] + 1)
            return index[real], take(jax.device_get(outputs), real)

        # With two calls under way, an accelerator never waits for the host, nor a CPU's core for a small operation.
        return prefetch(run, in_batches(count, self._size), 3 * len(copies), 2 * len(copies))

    def __call__(
        self, variables: Variables, numbers: dict[str, Array], windows: Callable[[np.ndarray], np.ndarray], count: int
    ) -> Outputs:
        """All outputs, [count, span, ...]."""
        parts = [jax.tree.map(np.array, outputs) for _, outputs in self.batches(variables, numbers, windows, count)]
        return jax.tree.map(lambda *leaves: np.concatenate(leaves), *parts)
