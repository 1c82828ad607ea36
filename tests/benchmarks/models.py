"""RAPC-Dense against RAPC-Net, a whole epoch against its steps, and the other models against their arithmetic."""

from functools import partial

import jax
import numpy as np

import experiments
from data_pipeline import cache, scaling
from data_pipeline.appliances import APPLIANCES, THRESHOLDS_W
from data_pipeline.labels import label
from data_pipeline.sources import find_houses, layouts
from experiments.engine.forward import Forward
from experiments.engine.members import Member, take
from experiments.engine.trainer import Trainer, compile_steps
from experiments.evaluation import complexity
from experiments.inference.model import Model
from experiments.runs.windowing import labelled_windows
from experiments.tasks import task_named
from tests.benchmarks.timing import race, row
from tests.making import recording

OTHERS = ("cnn", "ma-nilm", "matnilm", "gru", "lstm", "seq2seq")


def trainer_of(model, appliances=5, seeds=3, **settings):
    house = cache.load(find_houses([layouts.embedded()])[0]).with_appliances(APPLIANCES[:appliances])
    measured = scaling.measure([label(house, THRESHOLDS_W, "raw")], THRESHOLDS_W)
    task = task_named(model).with_settings({"scaling": measured, "stride": 1} | settings)
    return Trainer(task, [Member(seed) for seed in range(seeds)], labelled_windows(task, [house], "train"))


def prediction(name, samples, **settings):
    trainer = trainer_of(name, seeds=1, **settings)
    model = Model(name, trainer.task, trainer.members, jax.device_get(trainer.init_states().variables), [])
    return partial(model.predict, [recording(np.arange(samples), np.random.default_rng(0).gamma(1, 500, samples))])


def each_window(trainer, count):
    states = trainer.init_states()
    weights = take(jax.device_get((states.variables, states.hparams)), slice(1))
    return partial(Forward.for_validation(trainer.task), weights, trainer.train.inputs, count)


def arithmetic_s(task):
    """One window's forward FLOPs, at the pace of a large float32 matrix product. Training has three times as many."""
    square, multiply = jax.numpy.ones((2048, 2048)), jax.jit(jax.numpy.matmul)
    return complexity.flops(task) / (2 * 2048**3) * race([lambda: multiply(square, square).block_until_ready()], 7)[0]


def bare_step_s(trainer, rounds):
    """With its batches on the device already."""
    steps, sharding = trainer.steps_per_call, trainer.sharding
    order = np.stack(
        [trainer.train.shuffled(seed, 0, steps, trainer.task.recipe.batch_size) for seed in sharding.batch_seeds]
    )
    states, batches = sharding.scatter(trainer.init_states()), sharding.put(trainer.train.batch(order))
    compiled = compile_steps(trainer.task, 1, sharding, states, batches)

    def work():
        nonlocal states
        states = jax.block_until_ready(compiled(states, sharding.batch_index, batches, np.int32(steps)))[0]

    return race([work], rounds)[0] / steps


def run(config, folder):
    works = [prediction("rapc-dense", 2_000_000), prediction("rapc", 20_000), each_window(trainer_of("rapc"), 5000)]
    dense_s, shared_s, alone_s = race(works, config.rounds)
    row("`rapc-dense`: predicting a million samples", dense_s / 2, "`rapc`, window by window", alone_s * 200)
    row("`rapc-dense`: predicting a million samples", dense_s / 2, "`rapc`, sharing convolutions", shared_s * 50)

    for model, steps in [("rapc-dense", 300), ("rapc", 128)]:
        flags = {"train": ("2", "3", "5"), "val": ("9:..2%",), "settings": (f"steps_per_epoch={steps}",), "epochs": 2}
        history = experiments.train(experiments.Train(model=model, out=folder / model, **flags)).history
        step_s = bare_step_s(trainer_of(model), config.rounds)
        row(f"`{model}`: an epoch of `train`, per step", history["seconds"][-3:].sum() / steps, "Its bare step", step_s)

    for model in OTHERS:
        trainer = trainer_of(model, seeds=1, steps_per_epoch=8, batch_size=32)
        (step_s,) = race([partial(trainer.train_epoch, trainer.init_states(), 1)], config.rounds)
        floor_s = 3 * 32 * arithmetic_s(trainer.task)
        row(f"`{model}`: one seed's step of 32", step_s / trainer.steps, "Its arithmetic", floor_s)
