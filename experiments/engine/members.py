"""A member is one seed under one setting of the traced hyperparameters. The engine stacks members along axis 0."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import jax
import numpy as np
from jaxtyping import PyTree

from experiments.engine.task import Task
from experiments.engine.types import Hparams


@dataclass(frozen=True)
class Member:
    """One of the models that are trained together."""

    seed: int
    variant: str = ""
    """The name of its setting in a sweep."""
    hparams: dict[str, float] = field(default_factory=dict)
    """The traced settings in which this member differs from its task."""

    def all_hparams(self, task: Task) -> Hparams:
        """Every traced setting, as the compiled step takes them."""
        return {name: np.float32(value) for name, value in (task.hparams() | self.hparams).items()}

    def to_json(self) -> dict[str, Any]:
        """The stored form. It is part of a run's identity, so its keys never change."""
        return {"seed": self.seed, "variant": self.variant, "numbers": self.hparams}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(stored["seed"], stored["variant"], stored["numbers"])


def take(stacked: PyTree, index: Any) -> PyTree:
    """`leaf[index]` for every leaf of a tree."""
    return jax.tree.map(lambda leaf: leaf[index], stacked)


def stack(trees: Sequence[PyTree]) -> PyTree:
    """Trees of one structure as one tree on the host, with a new leading axis."""
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def vmap_members(function: Callable[..., PyTree]) -> Callable[..., PyTree]:
    """Map `function(member, shared)` over the stacked members in its first argument.

    A lone member is not vmapped, because XLA would still make grouped convolutions of its plain ones.
    """

    def mapped(members: PyTree, shared: PyTree) -> PyTree:
        if len(jax.tree.leaves(members)[0]) > 1:
            return jax.vmap(function, in_axes=(0, None))(members, shared)
        return take(function(take(members, 0), shared), None)

    return mapped
