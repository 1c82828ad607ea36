"""Every member's outputs for any number of windows, from one compilation."""

from collections.abc import Callable
from contextlib import closing

import jax
import numpy as np
from jax import Array

from data_pipeline.prefetch import prefetch
from data_pipeline.windows import in_batches
from experiments.engine.members import take
from experiments.engine.task import Outputs, Task, Variables
from experiments.progress import Advance, ignore


class Forward:
    def __init__(self, task: Task) -> None:
        def outputs(variables: Variables, numbers: dict[str, Array], window_w: Array) -> Outputs:
            return task.with_settings(numbers).apply(variables, window_w)[0]

        self._outputs = jax.jit(outputs)
        self._size = task.windows_per_call

    def __call__(
        self,
        variables: Variables,
        numbers: dict[str, Array],
        windows: Callable[[np.ndarray], np.ndarray],
        count: int,
        advance: Advance = ignore,
    ) -> Outputs:
        """One member's outputs, [count, span, ...], for the windows that `windows(index)` gives."""
        variables, numbers = jax.device_put((variables, numbers))
        results, waiting = [], []
        with closing(prefetch(windows, in_batches(count, self._size))) as batches:
            for window_w in batches:
                waiting.append(self._outputs(variables, numbers, window_w))
                if len(waiting) > 2:
                    results.append(jax.tree.map(np.array, waiting.pop(0)))
                    advance(self._size)
        advance(count - len(results) * self._size)
        return take(jax.tree.map(lambda *parts: np.concatenate(parts), *results, *waiting), slice(count))
