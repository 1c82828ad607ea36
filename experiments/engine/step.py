"""The train step: written for one member, and compiled for all of them and many batches a call."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from data_pipeline.windows import Batch
from experiments.engine.devices import Spread
from experiments.engine.members import free_bytes, map_members, take
from experiments.engine.state import DIVERGED, RUNNING, State, choose, learning_rate
from experiments.engine.task import Task, Variables


def corrupted(task: Task, batch: Batch, key: Array) -> tuple[Batch, Array]:
    """A batch as a step sees it, and the step's key for dropout."""
    corrupt_key, dropout_key = jax.random.split(key)
    return task.corrupt(batch, corrupt_key), dropout_key


def loss(task: Task, params: Variables, variables: Variables, batch: Batch, key: Array) -> tuple[Array, Variables]:
    batch, dropout_key = corrupted(task, batch, key)
    outputs, variables = task.apply({**variables, "params": params}, batch.window_w, dropout_key)
    return jnp.asarray(sum(task.terms(outputs, batch.targets).values())), variables


def step(task: Task, state: State, batch: Batch) -> tuple[State, Array]:
    """One step. If the loss or a gradient is not finite, the member is marked and nothing else moves."""
    key = jax.random.fold_in(jax.random.key(state.seed), state.adam.count + 1)
    params, task = state.variables["params"], task.with_settings(state.numbers)
    objective = partial(loss, task)
    (value, variables), gradients = jax.value_and_grad(objective, has_aux=True)(params, state.variables, batch, key)
    updates, adam = task.optimiser().update(gradients, state.adam, params)
    rate = learning_rate(task, state)
    variables["params"] = jax.tree.map(lambda param, update: param - rate * update, params, updates)
    finite = jnp.isfinite(value + sum(gradient.sum() for gradient in jax.tree.leaves(gradients)))
    variables, adam = choose(finite, (variables, adam), (state.variables, state.adam))
    return state._replace(variables=variables, adam=adam, status=jnp.where(finite, state.status, DIVERGED)), value


def _steps(task: Task, batches: Batch, count: Array, state: State, slot: Array) -> tuple[State, Array]:
    """The first `count` batches of one seed's slot, and the sum of their losses. None, if stopped."""

    def body(carry: tuple[Array, State, Array]) -> tuple[Array, State, Array]:
        index, state, total = carry
        state, value = step(task, state, take(batches, (slot, index)))
        return index + 1, state, total + value

    start = (jnp.int32(0), state, jnp.float32(0))
    return lax.while_loop(lambda carry: (carry[0] < count) & (carry[1].status == RUNNING), body, start)[1:]


def compile_steps(task: Task, at_once: int, spread: Spread, states: State, batches: Batch) -> Callable:
    """`(states, slots, batches, count) -> (states, summed losses)`, for arguments shaped like these.

    Batches are [seeds, steps, batch, ...], and `slots` gives each member's row, so members that share a
    seed share their batches. `count` is traced, so a short last call compiles nothing. Many steps a call
    matter on a CPU, where XLA's scratch memory is mapped afresh for every call. Where the device's memory
    is too small for `at_once` members, fewer go at a time.
    """

    def run(states: State, slots: Array, batches: Batch, count: Array) -> tuple[State, Array]:
        return map_members(partial(_steps, task, batches, count), (states, slots), at_once)

    compiled = jax.jit(spread.shard(run), donate_argnums=0).lower(states, spread.slots, batches, np.int32(0)).compile()
    needed = getattr(compiled.memory_analysis(), "temp_size_in_bytes", 0)
    if at_once > 1 and needed > 0.9 * free_bytes():
        fitting = int(min(at_once, spread.each) * 0.9 * free_bytes() / needed)
        return compile_steps(task, max(fitting, 1), spread, states, batches)
    return compiled
