"""One network for BERT4NILM, GRU+BERT, Bi-GRU+BERT and the ablations of section 5."""

from typing import Literal

import flax.linen as nn
from jax import Array
from jaxtyping import Float, ScalarLike

from bertnilm.layers import Block, Decoder, Embedding
from bertnilm.recurrent import Recurrent

Recurrence = Literal["none", "gru", "bigru"]
HEADS = 2


class BertNet(nn.Module):
    """From a standardised window to the power at each of its samples, as a share of the appliance's limit."""

    outputs: int = 1
    recurrence: Recurrence = "gru"
    """`none` is BERT4NILM, `gru` is GRU+BERT and `bigru` is Bi-GRU+BERT."""
    recurrence_last: bool = False
    """Put the GRU after the transformer, and not before it (section 5.2)."""
    convolution: bool = True
    width: int = 256
    dropout: ScalarLike = 0.1
    fused_attention: bool = False

    def setup(self) -> None:
        self.embedding = Embedding(self.width, self.convolution, self.dropout)
        self.gru = Recurrent(self.width, bidirectional=self.recurrence == "bigru")
        self.block1 = Block(HEADS, self.dropout, self.fused_attention)
        self.block2 = Block(HEADS, self.dropout, self.fused_attention)
        self.decoder = Decoder(self.width, self.outputs)

    def __call__(
        self, window: Float[Array, "batch time"], train: bool
    ) -> dict[str, Float[Array, "batch time outputs"]]:
        has_gru = self.recurrence != "none"
        x = self.embedding(window, train)
        if has_gru and not self.recurrence_last:
            x = self.gru(x)
        x = self.transformer(x, train)
        if has_gru and self.recurrence_last:
            x = self.gru(x)
        return {"appliances": self.decoder(x)}

    def transformer(self, x: Float[Array, "batch time width"], train: bool) -> Float[Array, "batch time width"]:
        """Section 3.3: two blocks."""
        x = self.block1(x, train)
        return self.block2(x, train)
