"""One GPU: whether it agrees with the CPU, what vmapping members gains, PyTorch beside it, and the host's pace.

Without a GPU this is a rehearsal: the CPU runs the GPU's code, and the times mean nothing.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from unittest.mock import patch

import jax
import numpy as np
from jax.flatten_util import ravel_pytree

from data_pipeline.scaling import Scaling
from experiments.cpu_tuning import call_sizes
from experiments.engine import state, step
from experiments.engine.members import stack
from experiments.engine.sharding import MemberSharding
from experiments.engine.trainer import Trainer, compile_steps
from experiments.tasks import task_named
from tests.benchmarks.models import trainer_of
from tests.benchmarks.timing import race
from tests.benchmarks.workers import side_by_side
from tests.making import random_batch, random_variables

# Dropout is off, because a CPU draws other masks.
FAMILIES = {
    "rapc": {},
    "rapc-dense": {"dropout_percent": 0},
    "matnilm": {},
    "bigru-bert": {"dropout_percent": 0},
    "lstm": {},
}
SWEPT = ("rapc", "rapc-dense")
SWEEP_MEMBERS = 21
EPOCH_STEPS = 600
ALONE, VMAPPED, IN_TURN = "1 seed", "3 vmapped", "3 in turn"
SWEEP_VMAPPED, SWEEP_IN_TURN = f"{SWEEP_MEMBERS} vmapped", f"{SWEEP_MEMBERS} in turn"
# How many members there are, and how many go at once.
MAPPINGS = {
    ALONE: (1, 1),
    VMAPPED: (3, 3),
    IN_TURN: (3, 1),
    SWEEP_VMAPPED: (SWEEP_MEMBERS, SWEEP_MEMBERS),
    SWEEP_IN_TURN: (SWEEP_MEMBERS, 1),
}


def task_of(model, precision, scale):
    """A model under its own recipe. The BERT networks predict one appliance, as in their paper."""
    task = task_named(model)
    scaling = Scaling.nominal(1 if "bert" in model else 5)
    batch_size = max(round(task.recipe.batch_size * scale), 2)
    return task.with_settings({"scaling": scaling, "precision": precision, "batch_size": batch_size})


def in_threads(works):
    """XLA compiles without Python's lock, so a process compiles its programs together."""
    with ThreadPoolExecutor(len(works)) as pool:
        return dict(zip(works, pool.map(lambda work: work(), works.values()), strict=True))


def prepare_agreement(model):
    """How far the loss and its gradient on the device lie from the CPU's, as shares of the CPU's."""
    task = task_named(model).with_settings(FAMILIES[model])
    variables, batch = random_variables(task, size=0.05), random_batch(task, 8)

    def differentiate():
        objective = jax.value_and_grad(partial(step.loss_fn, task), has_aux=True)
        with task.execution.tuned_layers(train=True):
            (loss, _), gradients = jax.jit(objective)(variables["params"], variables, batch, jax.random.key(0))
        return {"loss": np.array(loss), "gradient": np.array(ravel_pytree(gradients)[0])}

    on_device = differentiate()
    with jax.default_device(jax.devices("cpu")[0]), patch.dict(os.environ, NILM_CPU_TUNING="1"):
        on_cpu = differentiate()

    def distance(name):
        return float(np.linalg.norm(on_device[name] - on_cpu[name]) / np.linalg.norm(on_cpu[name]))

    return {(model, name): partial(distance, name) for name in on_cpu}


def compile_bare_step(task, first_state, mapping, rounds):
    """A function that times one step of all members, with their batches on the device already."""
    members, at_once = MAPPINGS[mapping]
    sharding, steps = (
        MemberSharding([member % 3 for member in range(members)], jax.devices()[:1]),
        call_sizes(task.network()).steps,
    )
    states = sharding.scatter(stack([first_state] * members))
    shape = (len(sharding.batch_seeds), steps, task.recipe.batch_size)
    batches = jax.tree.map(lambda flat: flat.reshape(*shape, *flat.shape[1:]), random_batch(task, np.prod(shape)))
    batches = sharding.put(batches)
    compiled = compile_steps(task, at_once, sharding, states, batches)

    def call():
        nonlocal states
        states, _ = jax.block_until_ready(compiled(states, sharding.batch_index, batches, np.int32(steps)))

    def step_s():
        (call_s,) = race([call], rounds)
        assert (np.asarray(states.status) == state.RUNNING).all(), "A member that diverged may have skipped steps"
        return call_s / steps

    return step_s


def prepare_steps(model, precision, mappings, scale, rounds):
    task = task_of(model, precision, scale)
    with jax.default_device(jax.devices("cpu")[0]):
        hparams = jax.tree.map(np.float32, task.hparams())
        first_state = jax.device_get(jax.jit(partial(state.init_state, task))(np.uint32(0), hparams))
    compile_one = partial(compile_bare_step, task, first_state, rounds=rounds)
    return in_threads({(model, precision, mapping): partial(compile_one, mapping) for mapping in mappings})


def prepare_twin(model, precision, scale, rounds, compile):
    from tests.benchmarks import gpu_twins

    return gpu_twins.prepare(model, task_of(model, precision, scale), rounds, compile)


def prepare_epoch(model, scale, rounds):
    """A whole epoch of three seeds, and making their batches on one thread, each per step."""
    batch_size = task_of(model, "float32", scale).recipe.batch_size
    on_host = trainer_of(model, steps_per_epoch=round(EPOCH_STEPS * scale) or 1, batch_size=batch_size)
    trainer = Trainer(on_host.task, on_host.members, on_host.train, at_once=3)
    epoch = partial(trainer.train_epoch, jax.device_get(trainer.init_states()), 1)
    epoch()
    steps = trainer.steps_per_call
    order = np.stack([trainer.train.shuffled(seed, 1, steps, batch_size) for seed in range(3)])
    return {
        (model, "epoch"): lambda: race([epoch], rounds, warm_up=0)[0] / trainer.steps,
        (model, "batches"): lambda: race([partial(trainer.train.batch, order)], rounds)[0] / steps,
    }


def table(header, rows):
    """Prints Markdown. NaN stands for what was not measured."""
    for cells in [header, ["---"] * len(header), *rows]:
        texts = [cell if isinstance(cell, str) else "" if np.isnan(cell) else f"{cell:.3g}" for cell in cells]
        print(f"| {' | '.join(texts)} |")
    print(flush=True)


def report(figures, models, precisions):
    def ms(*name):
        return 1000 * figures.get(name, np.nan)

    rows = [[f"`{m}`", figures[m, "loss"], figures[m, "gradient"]] for m in FAMILIES if (m, "loss") in figures]
    table(["Model", "Loss, from the CPU's", "Gradient, from the CPU's"], rows)

    rows = []
    for model, precision in product(models, precisions):
        ours_ms = {mapping: ms(model, precision, mapping) for mapping in MAPPINGS}
        twins_ms = 3 * np.fmin(ms(model, precision, "PyTorch, eager"), ms(model, precision, "PyTorch, compiled"))
        ratios = [ours_ms[VMAPPED] / ours_ms[ALONE], twins_ms / ours_ms[VMAPPED]]
        rows.append([f"`{model}`", precision, *ours_ms.values(), twins_ms, *ratios])
    table(["A step (ms)", "Precision", *MAPPINGS, "PyTorch, 3 in turn", "3 vmapped / 1 seed", "PyTorch / ours"], rows)

    rows = [[f"`{m}`", ms(m, "batches"), ms(m, "float32", VMAPPED), ms(m, "epoch")] for m in SWEPT if m in models]
    table(["Three seeds, per step (ms)", "Batches, on one thread", "Bare step", "Whole epoch"], rows)


def run(config, folder):
    os.environ["NILM_CPU_TUNING"] = "0"
    models, sizes = config.networks, (config.scale, config.rounds)
    jobs = [partial(prepare_agreement, model) for model in FAMILIES]
    jobs += [partial(prepare_epoch, model, *sizes) for model in SWEPT if model in models]
    for model, precision in product(models, config.precisions):
        mappings = [ALONE, VMAPPED]
        if precision == "float32":
            mappings += [IN_TURN, SWEEP_VMAPPED, SWEEP_IN_TURN] if model in SWEPT else [IN_TURN]
        jobs.append(partial(prepare_steps, model, precision, mappings, *sizes))
        if model != "rapc-dense":
            jobs.append(partial(prepare_twin, model, precision, *sizes, config.compile))
    report(side_by_side(jobs), models, config.precisions)
