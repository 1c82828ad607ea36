"""The older baselines of the GRU+BERT paper as tasks, with its loss and its recipe but no masking."""

from dataclasses import dataclass

import flax.linen as nn

from bertnilm.baselines.recurrent import RecurrentNet
from bertnilm.baselines.seq2seq import Seq2SeqNet
from experiments.tasks.bert import SequenceTask

GRU_WIDTHS = (64, 128)
LSTM_WIDTHS = (128, 256)


@dataclass(frozen=True)
class Gru(SequenceTask):
    """GRU+."""

    reconstructed = True

    def network(self) -> nn.Module:
        return RecurrentNet(len(self.scaling.appliances), cell="gru", widths=GRU_WIDTHS)


@dataclass(frozen=True)
class Lstm(SequenceTask):
    """LSTM+."""

    reconstructed = True

    def network(self) -> nn.Module:
        return RecurrentNet(len(self.scaling.appliances), cell="lstm", widths=LSTM_WIDTHS)


@dataclass(frozen=True)
class Seq2Seq(SequenceTask):
    """The sequence-to-sequence CNN."""

    reconstructed = True

    def network(self) -> nn.Module:
        return Seq2SeqNet(len(self.scaling.appliances))
