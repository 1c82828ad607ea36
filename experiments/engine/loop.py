"""The epoch loop: train, validate, checkpoint, and resume where a checkpoint lies."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from time import perf_counter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from data_pipeline.prefetch import prefetch
from data_pipeline.windows import Batch, Targets, Windows
from experiments.engine import checkpoints
from experiments.engine.devices import Spread, batch_threads
from experiments.engine.forward import Forward
from experiments.engine.members import Member, default_at_once, map_members, stack, take
from experiments.engine.state import RUNNING, STATUSES, State, end_epoch, learning_rate, start
from experiments.engine.step import compile_steps
from experiments.engine.task import Outputs, Task, Variables
from experiments.progress import Advance, Progress, ignore, silent

History = list[dict[str, Any]]


def steps_per_epoch(task: Task, windows: int) -> int:
    every_window = -(-windows // task.batch_size)
    return task.steps_per_epoch if task.fixed_budget else min(every_window, task.steps_per_epoch or every_window)


class Trainer:
    """All members of one task, advanced together."""

    def __init__(
        self,
        task: Task,
        members: Sequence[Member],
        train: Windows,
        at_once: int | None = None,
        devices: Sequence[jax.Device] | None = None,
    ) -> None:
        self.task, self.members, self.train = task, members, train
        self.steps = steps_per_epoch(task, len(train))
        self._at_once = at_once or default_at_once(len(members))
        self.spread = Spread([member.seed for member in members], devices)
        self._compiled: Callable | None = None
        self._forward = Forward(task)
        self._judge = jax.jit(partial(_judge, task))
        self._end_epoch = jax.jit(jax.vmap(partial(end_epoch, task), (0, None, 0, 0)))

    def start(self, pretrained: Variables | None = None) -> State:
        seeds = np.array([member.seed for member in self.members], np.uint32)
        numbers = stack([member.traced(self.task) for member in self.members])
        begin = jax.jit(lambda *stacked: map_members(partial(start, self.task), stacked, 1))
        return begin(seeds, numbers, pretrained)

    def calls(self, epoch: int) -> Generator[tuple[Batch, np.int32], None, None]:
        """For each compiled call, its batches on the devices, [seeds, steps, batch, ...], and how many steps are real.

        Threads make them ahead of their use. A job is one seed's share of one call, and depends on no other job, so
        the batches are the same however many threads there are.
        """
        orders = [self.train.shuffled(seed, epoch, self.steps, self.task.batch_size) for seed in self.spread.seeds]
        size = min(self.task.steps_per_call, self.steps)
        firsts = range(0, self.steps, size)
        # The last call is filled up with its last step, which does not run again.
        call_steps = [np.minimum(np.arange(first, first + size), self.steps - 1) for first in firsts]
        jobs = (order[None, steps] for steps in call_steps for order in orders)
        threads = batch_threads()
        with closing(prefetch(self.train.batch, jobs, 2 * max(threads, len(orders)), threads)) as made:
            for first in firsts:
                batches = jax.tree.map(lambda *seeds: np.concatenate(seeds), *islice(made, len(orders)))
                yield self.spread.put(batches), np.int32(min(size, self.steps - first))

    def train_epoch(self, states: State, epoch: int, advance: Advance = ignore) -> tuple[State, np.ndarray]:
        """The states after one epoch, and each member's mean loss."""
        states = self.spread.scatter(states)
        totals: list[Array] = []
        with closing(self.calls(epoch)) as calls:
            for batches, count in calls:
                if self._compiled is None:
                    self._compiled = compile_steps(self.task, self._at_once, self.spread, states, batches)
                states, total = self._compiled(states, self.spread.slots, batches, count)
                # Waiting on the call before keeps the device busy, and the queue short.
                jax.block_until_ready(totals[-1:])
                totals.append(total)
                advance(int(count))
        states, total = self.spread.gather((states, sum(totals)))
        return states, total / self.steps

    def validate(self, states: State, val: Windows) -> tuple[np.ndarray, np.ndarray]:
        """Each running member's loss and merit, pooled over all validation windows."""
        scores = np.full((2, len(self.members)), np.nan, np.float32)
        targets = val.targets(np.arange(len(val)))
        host = jax.device_get((states.variables, states.numbers))
        for index in np.flatnonzero(np.asarray(states.status) == RUNNING):
            variables, numbers = take(host, index)
            scores[:, index] = self._judge(numbers, self._forward(variables, numbers, val.inputs, len(val)), targets)
        return scores[0], scores[1]

    def epoch(self, states: State, epoch: int, val: Windows | None, advance: Advance = ignore) -> tuple[State, History]:
        running = np.flatnonzero(np.asarray(states.status) == RUNNING)
        rates, began = np.array(learning_rate(self.task, states)), perf_counter()
        states, train_loss = self.train_epoch(states, epoch, advance)
        val_loss, merit = self.validate(states, val) if val else np.full((2, len(self.members)), np.nan, np.float32)
        judged = (val_loss, merit) if val else (train_loss, -train_loss)
        states = self._end_epoch(states, np.int32(epoch), *judged)
        columns = {"train_loss": train_loss, "val_loss": val_loss, "val_merit": merit, "learning_rate": rates}
        status, seconds = np.array(states.status), (perf_counter() - began) / len(running)
        return states, [
            {"member": int(index), "epoch": epoch}
            | {name: float(values[index]) for name, values in columns.items()}
            | {"seconds": seconds, "status": STATUSES[status[index]]}
            for index in running
        ]


def _judge(task: Task, numbers: dict[str, Array], outputs: Outputs, targets: Targets) -> tuple[Array, Array]:
    task = task.with_settings(numbers)
    loss = jnp.asarray(sum(task.terms(outputs, targets).values()))
    return loss, task.merit(outputs, targets, loss)


def fit(
    trainer: Trainer,
    val: Windows | None,
    folder: Path,
    pretrained: Variables | None = None,
    observe: Callable[[int, State], None] | None = None,
    progress: Progress = silent,
    description: str = "Training",
) -> tuple[State, History]:
    """Train until the last epoch, or until every member has stopped.

    `observe` sees the states before the first epoch and after each, ahead of that epoch's checkpoint.
    """
    states, history = trainer.start(pretrained), []
    if found := checkpoints.latest(folder):
        arrays, facts = checkpoints.load(found)
        states, history = jax.device_put(checkpoints.arrange(arrays, states)), facts["history"]
    elif observe:
        observe(0, states)
    epochs = range(history[-1]["epoch"] + 1 if history else 1, trainer.task.epochs + 1)
    with progress(description, len(epochs) * trainer.steps) as advance:
        for epoch in epochs:
            if not (np.asarray(states.status) == RUNNING).any():
                break
            states, rows = trainer.epoch(states, epoch, val, advance)
            history += rows
            if observe:
                observe(epoch, states)
            checkpoints.save_epoch(folder, epoch, states, {"history": history})
    return jax.device_get(states), history
