"""The four networks that have PyTorch twins, against those twins.

Both sides draw batches from the same windows of a simulated house, inside the timing. PyTorch has fused Adam and
its own convolution, GRU and attention kernels, and trains its three seeds in turn.
"""

from functools import partial
from itertools import product

import numpy as np
import torch

from data_pipeline.windows import in_batches
from experiments.cpu_tuning import call_sizes
from tests.benchmarks.models import arithmetic_s, each_window, prediction, trainer_of
from tests.benchmarks.timing import race, row
from tests.reference import bert_twin, rapc_twin


def twin_loss(twin, batch):
    window_w = torch.from_numpy(batch.window_w)
    aggregate_w, true_w, on, _ = (torch.from_numpy(array) for array in batch.targets)
    if isinstance(twin, rapc_twin.Twin):
        return twin.loss(window_w, aggregate_w[:, 0], true_w[:, 0])
    masked, chosen = bert_twin.mask(twin.standardise(window_w))
    return twin.loss(masked, true_w[..., 0], on[..., 0], chosen)


def compare(model, precision, config):
    point = model == "rapc"
    steps, batch, predicted = (32, 128, 8192) if point else (-(-64 // config.bert_batch), config.bert_batch, 64)
    steps, predicted = max(round(steps * config.scale), 1), max(round(predicted * config.scale), 512 if point else 16)
    trainer = trainer_of(model, 5 if point else 1, steps_per_epoch=steps, batch_size=batch, precision=precision)
    task, windows, states = trainer.task, trainer.train, trainer.init_states()
    autocast = partial(torch.autocast, "cpu", torch.bfloat16, enabled=precision == "bfloat16")

    def twins(compiled):
        made = [rapc_twin.Twin(task) if point else bert_twin.Twin(task) for _ in trainer.members]
        for twin in made if compiled else []:
            twin.compile()
        return [(twin, torch.optim.Adam(twin.parameters(), task.recipe.learning_rate, fused=True)) for twin in made]

    def train(pairs):
        for seed, (twin, optimiser) in enumerate(pairs):
            twin.train()
            for index in windows.shuffled(seed, 1, steps, batch):
                optimiser.zero_grad()
                with autocast():
                    loss = twin_loss(twin, windows.batch(index))
                loss.backward()
                optimiser.step()

    def predict(pairs):
        twin = pairs[0][0].eval()
        with torch.inference_mode(), autocast():
            for index in in_batches(predicted, call_sizes(task.network()).windows):
                window_w = torch.from_numpy(windows.inputs(index))
                np.asarray((twin(window_w)[0] if point else twin(twin.standardise(window_w))).float())

    torch.compiler.reset()
    peers = {name: twins(name == "compiled") for name in ["eager", *["compiled"] * config.compile]}
    works = {
        f"three-seed step of {batch}": (partial(trainer.train_epoch, states, 1), train, steps, 9 * batch),
        "inference, per window": (each_window(trainer, predicted), predict, predicted, 1),
    }
    if point:
        works["a recording, per sample"] = (prediction(model, predicted, precision=precision), predict, predicted, 0)
    for work, (ours, theirs, units, passes) in works.items():
        rivals = [ours, *(partial(theirs, pairs) for pairs in peers.values())]
        ours_s, *peer_s = race(rivals, config.rounds * (1 if theirs is train and not point else 3))
        best = list(peers)[np.argmin(peer_s)]
        best_s, floor_s = min(peer_s) / units, passes * arithmetic_s(task)
        ceiling = f"at most {best_s / floor_s:.2f}" if passes and precision == "float32" else ""
        row(f"`{model}`, {precision}: {work}", ours_s / units, f"PyTorch, {best}", best_s, ceiling)


def run(config, folder):
    for precision, model in product(config.precisions, config.networks):
        if model != "rapc-dense" and precision != "tensorfloat32":
            compare(model, precision, config)
