"""The sequence-to-sequence CNN: five convolutions and two dense layers."""

import flax.linen as nn
from jax import Array

from rapc.layers import SEQ2POINT, ConvStack


class Seq2SeqNet(nn.Module):
    outputs: int

    @nn.compact
    def __call__(self, window: Array, train: bool) -> dict[str, Array]:
        x = ConvStack(SEQ2POINT, name="trunk")(window[..., None]).reshape(len(window), -1)
        x = nn.Dense(window.shape[1] * self.outputs, name="out")(nn.relu(nn.Dense(1024, name="hidden")(x)))
        return {"appliances": x.reshape(*window.shape, self.outputs)}
