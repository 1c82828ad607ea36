"""GRU+ and LSTM+: a convolution, two bidirectional layers and two dense ones."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from bertnilm.recurrent import Cell, Recurrent
from rapc.layers import Conv


class RecurrentNet(nn.Module):
    outputs: int
    cell: Cell
    widths: tuple[int, int]

    @nn.compact
    def __call__(self, window: Array, train: bool) -> dict[str, Array]:
        x = Conv(16, 4, name="conv")(window[..., None])
        for number, width in enumerate(self.widths, 1):
            x = Recurrent(width, True, self.cell, nn.initializers.normal((3 * width) ** -0.5), name=f"layer{number}")(x)
        return {"appliances": nn.Dense(self.outputs, name="out")(jnp.tanh(nn.Dense(128, name="hidden")(x)))}
