"""GRU+ and LSTM+: a convolution, two bidirectional layers and two dense layers."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from bertnilm.recurrent import CellName, Recurrent

CONV_FEATURES = 16
CONV_KERNEL_SIZE = 4
HIDDEN_WIDTH = 128


class RecurrentNet(nn.Module):
    """From a standardised window to the power at each of its samples, as a share of the appliance's limit."""

    outputs: int
    cell: CellName
    widths: tuple[int, int]

    @nn.compact
    def __call__(
        self, window: Float[Array, "batch time"], train: bool
    ) -> dict[str, Float[Array, "batch time outputs"]]:
        conv = nn.Conv(CONV_FEATURES, CONV_KERNEL_SIZE, kernel_init=nn.initializers.glorot_uniform(), name="conv")
        x = conv(window[..., None])
        for number, width in enumerate(self.widths, 1):
            # This has the variance of PyTorch's default, which is uniform between ±1/√width.
            weight_init = nn.initializers.normal((3 * width) ** -0.5)
            x = Recurrent(width, bidirectional=True, cell=self.cell, weight_init=weight_init, name=f"layer{number}")(x)
        x = jnp.tanh(nn.Dense(HIDDEN_WIDTH, name="hidden")(x))
        return {"appliances": nn.Dense(self.outputs, name="out")(x)}
