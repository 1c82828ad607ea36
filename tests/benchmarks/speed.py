"""nilmjax against its float32 PyTorch twins, interleaved in one run.

    python -m tests.benchmarks.speed [MODEL ...]

Both sides draw batches from the same windows of a simulated house, inside the timing. PyTorch runs eagerly
with fused Adam and its own convolution, GRU and attention kernels, and trains its seeds in turn.
"""

import statistics
import time
from dataclasses import dataclass

import jax
import numpy as np
import torch
import tyro

from data_pipeline import cache, labels, scaling
from data_pipeline.appliances import APPLIANCES, THRESHOLDS_W
from data_pipeline.sources import find_houses, layouts
from data_pipeline.windows import Windows, in_batches
from experiments.engine.forward import Forward
from experiments.engine.loop import Trainer
from experiments.engine.members import Member, take
from experiments.tasks import task_named
from tests.reference import bert_twin, rapc_twin


@dataclass(frozen=True)
class Config:
    models: tyro.conf.Positional[tuple[str, ...]] = ("rapc", "bert4nilm", "gru-bert", "bigru-bert")
    rounds: int = 3
    bert_seeds: int = 1
    """RAPC-Net always trains three seeds. A BERT step takes seconds, and both sides take seeds in turn."""
    bert_steps: int = 2


def twin_loss(twin, batch):
    window_w = torch.from_numpy(batch.window_w)
    aggregate_w, true_w, on, _ = (torch.from_numpy(array) for array in batch.targets)
    if isinstance(twin, rapc_twin.Twin):
        return twin.loss(window_w, aggregate_w[:, 0], true_w[:, 0])
    masked, chosen = bert_twin.mask(twin.standardise(window_w))
    return twin.loss(masked, true_w[..., 0], on[..., 0], chosen)


def race(ours, theirs, rounds):
    """Median seconds of each, after one round to warm up."""
    seconds = [[], []]
    for _ in range(rounds + 1):
        for times, work in zip(seconds, (ours, theirs), strict=True):
            began = time.perf_counter()
            work()
            times.append(time.perf_counter() - began)
    return [statistics.median(times[1:]) for times in seconds]


def compare(model, config):
    point = model == "rapc"
    seeds, steps, predicted = (3, 32, 8192) if point else (config.bert_seeds, config.bert_steps, 128)
    recording = cache.load(find_houses([layouts.embedded()])[0]).with_appliances(APPLIANCES[: 5 if point else 1])
    parts = [labels.label(recording, THRESHOLDS_W, "raw")]
    task = task_named(model).with_settings({"scaling": scaling.measure(parts, THRESHOLDS_W), "steps_per_epoch": steps})
    windows = Windows(parts, task.geometry, 1)
    trainer, forward = Trainer(task, [Member(seed) for seed in range(seeds)], windows), Forward(task)
    states = trainer.start()
    twins = [rapc_twin.Twin(task.scaling) if point else bert_twin.Twin(task) for _ in range(seeds)]
    optimisers = [torch.optim.Adam(twin.parameters(), task.learning_rate, fused=True) for twin in twins]

    def train_ours():
        nonlocal states
        states = jax.block_until_ready(trainer.train_epoch(states, 1)[0])

    def train_theirs():
        for seed, (twin, optimiser) in enumerate(zip(twins, optimisers, strict=True)):
            for index in windows.shuffled(seed, 1, steps, task.batch_size):
                optimiser.zero_grad()
                twin_loss(twin, windows.batch(index)).backward()
                optimiser.step()

    def predict_ours():
        forward(*take((states.variables, states.numbers), 0), windows.inputs, predicted)

    def predict_theirs():
        twin = twins[0].eval()
        with torch.inference_mode():
            for index in in_batches(predicted, task.windows_per_call):
                window_w = torch.from_numpy(windows.inputs(index))
                np.asarray(twin(window_w)[0] if point else twin(twin.standardise(window_w)))

    works = {
        f"training step, {seeds} seed{'s' * (seeds > 1)}": (train_ours, train_theirs, steps),
        "inference, per window": (predict_ours, predict_theirs, predicted),
    }
    for work, (ours, theirs, units) in works.items():
        ours_ms, theirs_ms = (1000 * seconds / units for seconds in race(ours, theirs, config.rounds))
        print(f"| {model} | {work} | {ours_ms:.4g} | {theirs_ms:.4g} | {theirs_ms / ours_ms:.2f} |", flush=True)


if __name__ == "__main__":
    chosen = tyro.cli(Config)
    print("| Model | Work | nilmjax (ms) | PyTorch (ms) | Ratio |\n| --- | --- | ---: | ---: | ---: |")
    for name in chosen.models:
        compare(name, chosen)
