"""One member's whole training state, and how it changes at the end of an epoch."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jaxtyping import Float, ScalarLike

from experiments.engine.recipe import Recipe
from experiments.engine.task import Task
from experiments.engine.types import Hparams, Variables

STATUSES = ("running", "stopped", "diverged")
RUNNING, STOPPED, DIVERGED = range(len(STATUSES))

MIN_LEARNING_RATE = 1e-6
PLATEAU_FACTOR = 0.5
# A loss must fall by more than this to end a plateau, as in Keras.
PLATEAU_TOLERANCE = 1e-4
# The patience that stands for the setting 0.
NEVER = 2**30


class TrainState(NamedTuple):
    """All that one member needs to go on training. Stacked over members, every array has one more leading axis.

    Checkpoints hold these names, so renaming one needs a line in `experiments.engine.migrations`.
    """

    seed: Any
    hparams: Hparams
    step: Any
    """How many updates have been made."""
    variables: Variables
    opt_state: Any
    plateau_state: Any
    status: Any
    """The index in `STATUSES`."""
    best_variables: Variables
    """Those of the epoch with the highest selection score so far."""
    best_epoch: Any
    best_score: Any
    best_loss: Any
    stale_epochs: Any
    """The epochs since the validation loss was last at its lowest."""


def _plateau_schedule(recipe: Recipe) -> optax.GradientTransformationExtraArgs:
    patience = recipe.plateau_patience or NEVER
    return optax.contrib.reduce_on_plateau(PLATEAU_FACTOR, patience, rtol=0, atol=PLATEAU_TOLERANCE)


def init_state(task: Task, seed: ScalarLike, hparams: Hparams, pretrained: Variables | None = None) -> TrainState:
    """The state before the first step. The seed's key number 0 initialises, and number n serves step n."""
    recipe = task.with_settings(hparams).recipe
    variables = task.init(jax.random.fold_in(jax.random.key(seed), 0))
    if pretrained is not None:
        variables = recipe.load_pretrained(task, variables, pretrained)
    return TrainState(
        seed=seed,
        hparams=hparams,
        step=jnp.int32(0),
        variables=variables,
        opt_state=recipe.optimiser(recipe.learning_rate).init(variables["params"]),
        plateau_state=_plateau_schedule(recipe).init(variables["params"]),
        status=jnp.int32(RUNNING),
        best_variables=variables,
        best_epoch=jnp.int32(0),
        best_score=jnp.float32(-jnp.inf),
        best_loss=jnp.float32(jnp.inf),
        stale_epochs=jnp.int32(0),
    )


def learning_rate(task: Task, state: TrainState) -> Float[Array, "*members"]:
    """The rate for the next step: the member's own, halved for each plateau so far, times the recipe's schedule."""
    initial = state.hparams["learning_rate"]
    lowest = jnp.minimum(initial, MIN_LEARNING_RATE)
    halved = jnp.maximum(initial * state.plateau_state.scale, lowest)
    return halved * task.recipe.schedule(jnp.asarray(state.step))


def end_epoch(task: Task, state: TrainState, epoch: ScalarLike, loss: ScalarLike, score: ScalarLike) -> TrainState:
    """Keep the best variables, follow the plateau schedule and stop early. A stopped member stays as it is."""
    recipe = task.recipe
    is_best = (score > state.best_score) | recipe.fixed_budget
    stale_epochs = jnp.where(loss < state.best_loss, 0, state.stale_epochs + 1)
    is_out_of_patience = stale_epochs >= (recipe.patience or NEVER)
    _, plateau_state = _plateau_schedule(recipe).update({}, state.plateau_state, value=loss)
    ended = state._replace(
        plateau_state=plateau_state,
        status=jnp.where(is_out_of_patience, STOPPED, state.status),
        best_variables=optax.tree.where(is_best, state.variables, state.best_variables),
        best_epoch=jnp.where(is_best, epoch, state.best_epoch),
        best_score=jnp.maximum(score, state.best_score),
        best_loss=jnp.minimum(loss, state.best_loss),
        stale_epochs=stale_epochs,
    )
    diverged = state._replace(status=jnp.int32(DIVERGED))
    ended = optax.tree.where(jnp.isfinite(loss), ended, diverged)
    return optax.tree.where(state.status == RUNNING, ended, state)
