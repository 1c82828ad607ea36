"""The train step and the evaluation step, written for one member, and `jax.vmap(train_step)` over all members."""

from functools import partial

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax
from jaxtyping import Float, Int, PRNGKeyArray

from data_pipeline.windows import Batch, Targets
from experiments.engine.members import take
from experiments.engine.state import DIVERGED, RUNNING, TrainState, learning_rate
from experiments.engine.task import Task
from experiments.engine.types import Hparams, Outputs, Variables

Scalar = Float[Array, ""]


def prepare_batch(task: Task, batch: Batch, key: PRNGKeyArray) -> tuple[Batch, PRNGKeyArray]:
    """A batch after any masking, and the step's key for dropout."""
    mask_key, dropout_key = jax.random.split(key)
    return task.recipe.mask_batch(task, batch, mask_key), dropout_key


def loss_fn(
    task: Task, params: Variables, variables: Variables, batch: Batch, key: PRNGKeyArray
) -> tuple[Scalar, Variables]:
    """The training loss at `params`, and the variables with their running statistics updated."""
    batch, dropout_key = prepare_batch(task, batch, key)
    outputs, variables = task.apply(variables | {"params": params}, batch.window_w, dropout_key)
    terms = task.terms(outputs, batch.targets)
    return jnp.asarray(sum(terms.values())), variables


def train_step(task: Task, state: TrainState, batch: Batch) -> tuple[TrainState, Scalar]:
    """One update of one member, and its loss. A member that has stopped stays as it is, with a loss of 0."""
    task = task.with_settings(state.hparams)
    key = jax.random.fold_in(jax.random.key(state.seed), state.step + 1)
    params = state.variables["params"]

    grad_fn = jax.value_and_grad(partial(loss_fn, task), has_aux=True)
    with task.execution.tuned_layers(train=True):
        (loss, variables), grads = grad_fn(params, state.variables, batch, key)

    optimiser = task.recipe.optimiser(learning_rate(task, state))
    updates, opt_state = optimiser.update(grads, state.opt_state, params)
    variables = variables | {"params": optax.apply_updates(params, updates)}

    # If the loss or a gradient is not finite, the member is marked as diverged and nothing else changes.
    is_running = state.status == RUNNING
    is_finite = jnp.isfinite(loss + optax.tree.sum(grads))
    keep = partial(optax.tree.where, is_running & is_finite)
    new_state = state._replace(
        step=keep(state.step + 1, state.step),
        variables=keep(variables, state.variables),
        opt_state=keep(opt_state, state.opt_state),
        status=jnp.where(is_running & ~is_finite, DIVERGED, state.status),
    )
    return new_state, jnp.where(is_running, loss, 0)


def train_step_of_members(
    task: Task, at_once: int, states: TrainState, batches: Batch
) -> tuple[TrainState, Float[Array, "members"]]:
    """One update of all members, each with its own batch."""
    if at_once >= len(states.seed):
        return jax.vmap(partial(train_step, task))(states, batches)
    # With a batch size, `lax.map` is the same `jax.vmap` over one group of members after another.
    return lax.map(lambda member: train_step(task, *member), (states, batches), batch_size=at_once)


def train_members(
    task: Task,
    at_once: int,
    states: TrainState,
    batch_index: Int[Array, "members"],
    batches: Batch,
    steps: Int[Array, ""],
) -> tuple[TrainState, Float[Array, "members"]]:
    """Take `steps` steps with all members, `at_once` to a vmap. Returns their states and their summed losses.

    The batches are [seeds, steps, batch, ...], and `batch_index` gives each member's place among the seeds, so members
    that share a seed share their batches. `steps` is traced, so an epoch's short last call compiles nothing.
    """
    if at_once == 1:
        return lax.map(lambda member: _train_alone(task, batches, steps, *member), (states, batch_index))

    def step_all(step: Array, carry: tuple[TrainState, Array]) -> tuple[TrainState, Array]:
        states, summed_losses = carry
        states, losses = train_step_of_members(task, at_once, states, take(batches, (batch_index, step)))
        return states, summed_losses + losses

    return lax.fori_loop(0, steps, step_all, (states, jnp.zeros(len(batch_index))))


def _train_alone(
    task: Task, batches: Batch, steps: Int[Array, ""], state: TrainState, batch_index: Int[Array, ""]
) -> tuple[TrainState, Scalar]:
    """All steps of one member. Without vmap, a member that has stopped can skip its work."""

    def goes_on(carry: tuple[Array, TrainState, Array]) -> Array:
        step, state, _ = carry
        return (step < steps) & (state.status == RUNNING)

    def step_once(carry: tuple[Array, TrainState, Array]) -> tuple[Array, TrainState, Array]:
        step, state, summed_loss = carry
        state, loss = train_step(task, state, take(batches, (batch_index, step)))
        return step + 1, state, summed_loss + loss

    _, state, summed_loss = lax.while_loop(goes_on, step_once, (jnp.int32(0), state, jnp.float32(0)))
    return state, summed_loss


def eval_step(task: Task, hparams: Hparams, outputs: Outputs, targets: Targets) -> tuple[Scalar, Scalar]:
    """One member's loss and selection score, pooled over its outputs for all validation windows."""
    task = task.with_settings(hparams)
    loss = jnp.asarray(sum(task.terms(outputs, targets).values()))
    return loss, task.selection_score(outputs, targets, loss)
