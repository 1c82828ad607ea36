"""What each part of `experiments.cpu_tuning` gains: the same work with all parts, and with one taken out."""

from functools import partial
from unittest.mock import patch

import flax.linen as nn
import jax

from bertnilm.layers import Decoder
from bertnilm.model import BertNet
from bertnilm.recurrent import RecurrentPass
from experiments.cpu_tuning import convolution, layers, products, sizes
from experiments.engine import trainer
from rapc.dense.model import DenseNet
from rapc.layers import Dropout
from tests.benchmarks.models import each_window, trainer_of
from tests.benchmarks.timing import race, row


def without_replacing(layer_type):
    replacements = layers.replacements

    def fewer(*arguments):
        return {method: form for method, form in replacements(*arguments).items() if method[0] is not layer_type}

    return patch.object(layers, "replacements", fewer)


def training(model, appliances, seeds, steps, batch_size):
    one = trainer_of(model, appliances, seeds, steps_per_epoch=steps, batch_size=batch_size)
    return partial(one.train_epoch, jax.device_get(one.init_states()), 1)


def validation(model, appliances, windows):
    return each_window(trainer_of(model, appliances, seeds=1), windows)


def cases(bert_batch):
    """For each piece of work, how to prepare it, and a context that takes out each part that matters to it."""
    larger_calls = sizes.DEFAULT_SIZES._replace(windows=sizes.ACCELERATOR_WINDOWS_FACTOR * sizes.DEFAULT_SIZES.windows)
    return {
        "`rapc`: 4 steps of 3 seeds": (
            partial(training, "rapc", 5, 3, 4, 128),
            {
                "narrow convolutions as products": patch.object(convolution, "conv_as_product", convolution.conv),
                "transposing by a product": patch.object(products, "NARROW_COLUMNS", 0),
                "BatchNorm's gradient": without_replacing(nn.BatchNorm),
                "members in turn": patch.object(trainer, "default_members_at_once", lambda members: members),
            },
        ),
        "`cnn`: 2 steps of 32": (
            partial(training, "cnn", 5, 1, 2, 32),
            {"the convolutions' gradients": without_replacing(nn.Conv)},
        ),
        "`ma-nilm`: 8 steps of 32": (
            partial(training, "ma-nilm", 5, 1, 8, 32),
            {
                "strides split in phases": patch.object(
                    convolution, "_strided_input_gradient", convolution._input_gradient
                )
            },
        ),
        "`rapc`: 4,096 windows": (
            partial(validation, "rapc", 5, 4096),
            {"small calls": patch.object(sizes, "DEFAULT_SIZES", larger_calls)},
        ),
        "`rapc-dense`: 50 steps": (
            partial(training, "rapc-dense", 5, 1, 50, 8),
            {
                "many steps a call": patch.dict(sizes.SIZES, {DenseNet: sizes.CallSizes(steps=1, windows=128)}),
            },
        ),
        f"`gru-bert`: a step of {bert_batch}": (
            partial(training, "gru-bert", 1, 1, 1, bert_batch),
            {
                "hashed dropout": without_replacing(Dropout),
                "micro-batches": without_replacing(BertNet),
            },
        ),
        f"`bigru-bert`: a step of {bert_batch}": (
            partial(training, "bigru-bert", 1, 1, 1, bert_batch),
            {"the dense layers' gradients": without_replacing(nn.Dense)},
        ),
        "`gru-bert`: 64 windows": (
            partial(validation, "gru-bert", 1, 64),
            {"the folded decoder": without_replacing(Decoder)},
        ),
        "`gru`: 2 steps of 32": (
            partial(training, "gru", 5, 1, 2, 32),
            {"recomputed gates": without_replacing(RecurrentPass)},
        ),
    }


def compiled(prepare):
    """Its first call traces and compiles the work, under whatever has been patched."""
    work = prepare()
    work()
    return work


def run(config, folder):
    for name, (prepare, parts) in cases(config.bert_batch).items():
        works = [compiled(prepare)]
        for taken_out in parts.values():
            with taken_out:
                works.append(compiled(prepare))
        with_all_s, *without_s = race(works, config.rounds, warm_up=0)
        for part, seconds in zip(parts, without_s, strict=True):
            row(name, with_all_s, f"Without {part}", seconds)
