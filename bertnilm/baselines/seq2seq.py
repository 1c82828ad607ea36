"""The sequence-to-sequence CNN: five convolutions and two dense layers."""

import flax.linen as nn
from jax import Array
from jaxtyping import Float

from rapc.layers import SEQ2POINT, ConvStack

HIDDEN_WIDTH = 1024


class Seq2SeqNet(nn.Module):
    """From a standardised window to the power at each of its samples, as a share of the appliance's limit."""

    outputs: int

    @nn.compact
    def __call__(
        self, window: Float[Array, "batch time"], train: bool
    ) -> dict[str, Float[Array, "batch time outputs"]]:
        batch, time = window.shape
        x = ConvStack(SEQ2POINT, name="trunk")(window[..., None])
        x = nn.relu(nn.Dense(HIDDEN_WIDTH, name="hidden")(x.reshape(batch, -1)))
        x = nn.Dense(time * self.outputs, name="out")(x)
        return {"appliances": x.reshape(batch, time, self.outputs)}
