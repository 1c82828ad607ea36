"""One network for BERT4NILM, GRU+BERT, Bi-GRU+BERT and the ablations of section 5."""

import math
from typing import Literal

import flax.linen as nn
import jax
from jax import Array

from bertnilm.layers import Block, Decoder, Embedding, split
from bertnilm.recurrent import Recurrent
from rapc.layers import tuned_for_cpu

Recurrence = Literal["none", "gru", "bigru"]


class BertNet(nn.Module):
    """Standardised windows [batch, time] to `appliances` [batch, time, outputs], as shares of each limit.

    On a CPU the transformer takes `micro_batch` windows at a time, which keeps its work in the cache, and
    keeps only matrix products for the backward pass. The loss still sees the whole batch's outputs, so
    the gradient is that of the whole batch. 0 takes the batch at once, as an accelerator always does.
    """

    outputs: int = 1
    recurrence: Recurrence = "gru"
    recurrence_last: bool = False
    convolution: bool = True
    width: int = 256
    dropout: float = 0.1
    micro_batch: int = 4

    @nn.compact
    def __call__(self, window: Array, train: bool) -> dict[str, Array]:
        embedding_key, blocks_key = split(self.make_rng("dropout") if train else None, 2)
        recurrent = self.recurrence != "none"
        decode_early = not (recurrent and self.recurrence_last)

        def transform(_: nn.Module, carry: None, x: Array, key: Array | None) -> tuple[None, Array]:
            for number, block_key in enumerate(split(key, 2), 1):
                x = Block(2, self.dropout, name=f"block{number}")(x, block_key)
            return carry, Decoder(self.width, self.outputs, name="decoder")(x) if decode_early else x

        x = Embedding(self.width, self.convolution, self.dropout, name="embedding")(window, embedding_key)
        if recurrent and not self.recurrence_last:
            x = Recurrent(self.width, self.recurrence == "bigru", name="gru")(x)
        if tuned_for_cpu():
            groups = len(x) // math.gcd(len(x), self.micro_batch)
            keys = None if blocks_key is None else jax.random.split(blocks_key, groups)
            lean = nn.remat(transform, prevent_cse=False, policy=jax.checkpoint_policies.dots_saveable)
            in_turn = nn.scan(lean, variable_broadcast="params", split_rngs={"params": False})
            _, x = in_turn(self, None, x.reshape(groups, -1, *x.shape[1:]), keys)
            x = x.reshape(-1, *x.shape[2:])
        else:
            _, x = transform(self, None, x, blocks_key)
        if not decode_early:
            x = Recurrent(self.width, self.recurrence == "bigru", name="gru")(x)
            x = Decoder(self.width, self.outputs, name="decoder")(x)
        return {"appliances": x}
