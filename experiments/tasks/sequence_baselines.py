"""The GRU+BERT paper's older baselines on the engine, under its loss and recipe, unmasked."""

from dataclasses import dataclass

import flax.linen as nn

from bertnilm.baselines.recurrent import RecurrentNet
from bertnilm.baselines.seq2seq import Seq2SeqNet
from experiments.tasks.bert import SequenceTask


@dataclass(frozen=True)
class Gru(SequenceTask):
    reconstructed = True

    def network(self) -> nn.Module:
        return RecurrentNet(len(self.scaling.appliances), "gru", (64, 128))


@dataclass(frozen=True)
class Lstm(SequenceTask):
    reconstructed = True

    def network(self) -> nn.Module:
        return RecurrentNet(len(self.scaling.appliances), "lstm", (128, 256))


@dataclass(frozen=True)
class Seq2Seq(SequenceTask):
    reconstructed = True

    def network(self) -> nn.Module:
        return Seq2SeqNet(len(self.scaling.appliances))
