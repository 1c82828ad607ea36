"""A member is one seed under one setting. This maps a function of one member over all of them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
from jax import lax

from experiments.engine.task import Task
from rapc.layers.device import tuned_for_cpu


@dataclass(frozen=True)
class Member:
    seed: int
    variant: str = ""
    numbers: dict[str, float] = field(default_factory=dict)
    """Traced settings in which this member differs from its task."""

    def traced(self, task: Task) -> dict[str, Any]:
        return jax.tree.map(np.float32, task.numbers() | self.numbers)


def map_members(function: Callable[..., Any], stacked: tuple[Any, ...], at_once: int) -> Any:
    """`function(*one_member)` over the leading axis: vmapped `at_once` at a time, in one computation."""
    if at_once == 1:
        return lax.map(lambda one: function(*one), stacked)
    if at_once >= len(jax.tree.leaves(stacked)[0]):
        return jax.vmap(function)(*stacked)
    return lax.map(lambda one: function(*one), stacked, batch_size=at_once)


def default_at_once(members: int) -> int:
    """A CPU is faster taking members in turn, and skips the stopped ones. Accelerators vmap them all."""
    return 1 if tuned_for_cpu() else members


def free_bytes() -> float:
    stats = jax.local_devices()[0].memory_stats() or {}
    return stats.get("bytes_limit", np.inf) - stats.get("bytes_in_use", 0)


def take(stacked: Any, index: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], stacked)


def stack(trees: list[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)
