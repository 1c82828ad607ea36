"""How much work goes into one compiled call, and how many members and threads work at once."""

import os
from typing import NamedTuple

import flax.linen as nn

from bertnilm.baselines.electricity import GeneratorDiscriminator
from bertnilm.baselines.recurrent import RecurrentNet
from bertnilm.baselines.seq2seq import Seq2SeqNet
from bertnilm.model import BertNet
from rapc.baselines.matnilm import MatNilmNet
from rapc.dense.model import DenseNet
from rapc.layers.device import tuned_for_cpu


class CallSizes(NamedTuple):
    steps: int
    """Training steps. A CPU maps XLA's scratch memory afresh for every call, so one call should take many."""
    windows: int
    """Windows to predict. On a CPU their activations should fit in the cache."""


DEFAULT_SIZES = CallSizes(steps=32, windows=128)
SEQUENCE_SIZES = CallSizes(steps=8, windows=16)
SIZES: dict[type[nn.Module], CallSizes] = {
    DenseNet: CallSizes(steps=25, windows=128),
    MatNilmNet: CallSizes(steps=32, windows=32),
    BertNet: SEQUENCE_SIZES,
    GeneratorDiscriminator: SEQUENCE_SIZES,
    RecurrentNet: SEQUENCE_SIZES,
    Seq2SeqNet: SEQUENCE_SIZES,
}
# An accelerator needs this many times as many windows to be kept busy, and this many threads to make its batches.
ACCELERATOR_WINDOWS_FACTOR = 16
ACCELERATOR_BATCH_THREADS = 8


def call_sizes(network: nn.Module) -> CallSizes:
    """The sizes for this network on the present device."""
    sizes = SIZES.get(type(network), DEFAULT_SIZES)
    if tuned_for_cpu():
        return sizes
    return sizes._replace(windows=ACCELERATOR_WINDOWS_FACTOR * sizes.windows)


def default_members_at_once(members: int) -> int:
    """An accelerator vmaps all members. A CPU takes them in turn, because it is slow at vmapped convolutions."""
    return 1 if tuned_for_cpu() else members


def batch_threads() -> int:
    """How many threads make training batches. On a CPU the other cores are needed for the steps themselves."""
    return 1 if tuned_for_cpu() else min(os.cpu_count() or 1, ACCELERATOR_BATCH_THREADS)
