"""One member's whole training state, and how it moves at the end of an epoch."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from experiments.engine.task import Task, Variables

STATUSES = ("running", "stopped", "diverged")
RUNNING, STOPPED, DIVERGED = range(3)
MIN_LEARNING_RATE = 1e-6


class State(NamedTuple):
    seed: Array
    numbers: dict[str, Array]
    variables: Variables
    adam: Any
    """The optimiser's state, whichever it is. Checkpoints store it under this name."""
    plateau: Any
    status: Array
    best: Variables
    best_epoch: Array
    best_merit: Array
    best_loss: Array
    stale_epochs: Array


def _plateau(task: Task) -> optax.GradientTransformationExtraArgs:
    patience = task.plateau_patience or 2**30
    return optax.contrib.reduce_on_plateau(factor=0.5, patience=patience, rtol=0, atol=1e-4)


def choose(condition: Array, yes: Any, no: Any) -> Any:
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), yes, no)


def start(task: Task, seed: Array, numbers: dict[str, Array], pretrained: Variables | None = None) -> State:
    variables = task.init(jax.random.fold_in(jax.random.key(seed), 0))
    if pretrained is not None:
        variables = task.adopt(variables, pretrained)
    return State(
        seed=seed,
        numbers=numbers,
        variables=variables,
        adam=task.with_settings(numbers).optimiser().init(variables["params"]),
        plateau=_plateau(task).init(variables["params"]),
        status=jnp.int32(RUNNING),
        best=variables,
        best_epoch=jnp.int32(0),
        best_merit=jnp.float32(-jnp.inf),
        best_loss=jnp.float32(jnp.inf),
        stale_epochs=jnp.int32(0),
    )


def learning_rate(task: Task, state: State) -> Array:
    initial = state.numbers["learning_rate"]
    halved = jnp.maximum(initial * state.plateau.scale, jnp.minimum(initial, MIN_LEARNING_RATE))
    return halved * task.schedule(state.adam.count)


def end_epoch(task: Task, state: State, epoch: Array, loss: Array, merit: Array) -> State:
    """Keep the best weights, follow the plateau schedule and stop early. A stopped member stays as it is."""
    better = (merit > state.best_merit) | task.fixed_budget
    stale_epochs = jnp.where(loss < state.best_loss, 0, state.stale_epochs + 1)
    patience = task.patience or 2**30
    moved = state._replace(
        plateau=_plateau(task).update({}, state.plateau, value=loss)[1],
        status=jnp.where(stale_epochs >= patience, STOPPED, state.status),
        best=choose(better, state.variables, state.best),
        best_epoch=jnp.where(better, epoch, state.best_epoch),
        best_merit=jnp.maximum(merit, state.best_merit),
        best_loss=jnp.minimum(loss, state.best_loss),
        stale_epochs=stale_epochs,
    )
    moved = choose(jnp.isfinite(loss), moved, state._replace(status=jnp.int32(DIVERGED)))
    return choose(state.status == RUNNING, moved, state)
