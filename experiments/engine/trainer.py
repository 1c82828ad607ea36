"""One epoch of training and validation for all members of a task."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from time import perf_counter
from typing import Any

import jax
import numpy as np
from jax import Array, lax
from jaxtyping import Float

from data_pipeline.prefetch import prefetch
from data_pipeline.progress import Advance, ignore
from data_pipeline.windows import Batch, Windows, in_batches
from experiments.cpu_tuning import batch_threads, call_sizes, default_members_at_once
from experiments.engine.forward import Forward
from experiments.engine.members import Member, stack, take
from experiments.engine.sharding import MemberSharding
from experiments.engine.state import RUNNING, STATUSES, TrainState, end_epoch, init_state, learning_rate
from experiments.engine.step import eval_step, train_members
from experiments.engine.task import Task
from experiments.engine.types import Variables

History = list[dict[str, Any]]
"""One row for each member and each epoch that it trained."""
PerMember = Float[np.ndarray, "members"]

# A compiled step may take this share of the device's free memory.
USABLE_MEMORY_SHARE = 0.9
# How many jobs each thread that makes batches has done or under way.
JOBS_AHEAD = 2


def free_bytes() -> float:
    """The first device's free memory. A CPU reports no limit."""
    statistics = jax.local_devices()[0].memory_stats() or {}
    return statistics.get("bytes_limit", np.inf) - statistics.get("bytes_in_use", 0)


def compile_steps(task: Task, at_once: int, sharding: MemberSharding, states: TrainState, batches: Batch) -> Callable:
    """`train_members`, compiled for all devices and for states and batches of these shapes.

    Where a device's memory is too small for `at_once` members, fewer are vmapped at a time.
    """
    on_all_devices = sharding.shard_map(partial(train_members, task, at_once))
    lowered = jax.jit(on_all_devices, donate_argnums=0).lower(states, sharding.batch_index, batches, np.int32(0))
    compiled = lowered.compile()
    needed_bytes = getattr(compiled.memory_analysis(), "temp_size_in_bytes", 0)
    usable_bytes = USABLE_MEMORY_SHARE * free_bytes()
    if at_once == 1 or needed_bytes <= usable_bytes:
        return compiled
    fitting = int(min(at_once, sharding.members_per_device) * usable_bytes / needed_bytes)
    return compile_steps(task, max(fitting, 1), sharding, states, batches)


class Trainer:
    """Advances all members of one task together. It holds compiled functions, and no training state."""

    def __init__(
        self,
        task: Task,
        members: Sequence[Member],
        train: Windows,
        at_once: int | None = None,
        devices: Sequence[jax.Device] | None = None,
    ) -> None:
        self.task = task
        self.members = members
        self.train = train
        self.steps = task.recipe.epoch_steps(len(train))
        self.steps_per_call = min(call_sizes(task.network()).steps, self.steps)
        self.sharding = MemberSharding([member.seed for member in members], devices)
        self._at_once = min(at_once or default_members_at_once(len(members)), len(members))
        self._compiled_steps: Callable | None = None
        self._forward = Forward.for_validation(task, self._at_once)
        self._eval_step = jax.jit(jax.vmap(partial(eval_step, task), in_axes=(0, 0, None)))
        self._end_epoch = jax.jit(jax.vmap(partial(end_epoch, task), in_axes=(0, None, 0, 0)))

    def init_states(self, pretrained: Variables | None = None) -> TrainState:
        """Every member's first state. Any `pretrained` variables are stacked over the members too."""
        seeds = np.array([member.seed for member in self.members], np.uint32)
        hparams = stack([member.all_hparams(self.task) for member in self.members])

        # Under vmap, some kinds of PRNG key give other numbers, so that a seed's weights would depend on its company.
        @jax.jit
        def init_in_turn(*stacked: Any) -> TrainState:
            return lax.map(lambda member: init_state(self.task, *member), stacked)

        return init_in_turn(seeds, hparams, pretrained)

    def calls(self, epoch: int) -> Generator[tuple[Batch, np.int32]]:
        """For each compiled call, its batches on the devices, [seeds, steps, batch, ...], and how many steps are real.

        Threads make the batches ahead of their use. A job is one seed's share of one call, and depends on no other job,
        so the batches are the same however many threads there are.
        """
        batch_size = self.task.recipe.batch_size
        orders = [self.train.shuffled(seed, epoch, self.steps, batch_size) for seed in self.sharding.batch_seeds]
        # The last call is filled up with its last step, which does not run again.
        steps_of_calls = list(in_batches(self.steps, self.steps_per_call))
        jobs = (order[None, steps] for steps in steps_of_calls for order in orders)
        threads = batch_threads()
        with closing(prefetch(self.train.batch, jobs, JOBS_AHEAD * max(threads, len(orders)), threads)) as done_jobs:
            for steps in steps_of_calls:
                batches = jax.tree.map(lambda *seeds: np.concatenate(seeds), *islice(done_jobs, len(orders)))
                yield self.sharding.put(batches), np.int32(steps[-1] - steps[0] + 1)

    def train_epoch(self, states: TrainState, epoch: int, advance: Advance = ignore) -> tuple[TrainState, PerMember]:
        """The states after one pass over the training windows, and each member's mean loss."""
        states = self.sharding.scatter(states)
        summed_losses: list[Array] = []
        with closing(self.calls(epoch)) as calls:
            for batches, steps in calls:
                if self._compiled_steps is None:
                    self._compiled_steps = compile_steps(self.task, self._at_once, self.sharding, states, batches)
                states, losses = self._compiled_steps(states, self.sharding.batch_index, batches, steps)
                # Waiting for the call before this one keeps the device busy, and its queue short.
                jax.block_until_ready(summed_losses[-1:])
                summed_losses.append(losses)
                advance(int(steps))
        states, total_loss = self.sharding.gather((states, sum(summed_losses)))
        return states, total_loss / self.steps

    def validate(self, states: TrainState, val: Windows) -> tuple[PerMember, PerMember]:
        """Each running member's loss and selection score, pooled over all validation windows. The others get NaN."""
        losses, scores = np.full((2, len(self.members)), np.nan, np.float32)
        targets = val.targets(np.arange(len(val)))
        weights = jax.device_get((states.variables, states.hparams))
        running = running_members(states)
        for places in in_batches(len(running), self._at_once):
            group = running[places]
            variables, hparams = take(weights, group)
            outputs = self._forward((variables, hparams), val.inputs, len(val))
            losses[group], scores[group] = self._eval_step(hparams, outputs, targets)
        return losses, scores

    def run_epoch(
        self, states: TrainState, epoch: int, val: Windows | None, advance: Advance = ignore
    ) -> tuple[TrainState, History]:
        """Train, validate and end one epoch. Without validation data, the training loss takes their place."""
        began = perf_counter()
        running = running_members(states)
        learning_rates = np.array(learning_rate(self.task, states))
        states, train_losses = self.train_epoch(states, epoch, advance)
        if val:
            val_losses, val_scores = self.validate(states, val)
            states = self._end_epoch(states, np.int32(epoch), val_losses, val_scores)
        else:
            val_losses = val_scores = np.full(len(self.members), np.nan)
            states = self._end_epoch(states, np.int32(epoch), train_losses, -train_losses)

        statuses = np.array(states.status)
        seconds_each = (perf_counter() - began) / len(running)
        rows = [
            {
                "member": int(member),
                "epoch": epoch,
                "train_loss": float(train_losses[member]),
                "val_loss": float(val_losses[member]),
                # The selection score. Users' programs read this column from `history.csv`, so it keeps its name.
                "val_merit": float(val_scores[member]),
                "learning_rate": float(learning_rates[member]),
                "seconds": seconds_each,
                "status": STATUSES[statuses[member]],
            }
            for member in running
        ]
        return states, rows


def running_members(states: TrainState) -> np.ndarray:
    """The indices of the members that have neither stopped nor diverged."""
    return np.flatnonzero(np.asarray(states.status) == RUNNING)
