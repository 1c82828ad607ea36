"""A multi-appliance sequence-to-point CNN, sized to Table 9."""

import flax.linen as nn
from jax import Array
from jaxtyping import Float

from rapc.layers import ConvLayer, ConvStack

TRUNK = (
    ConvLayer(30, 10),
    ConvLayer(30, 8, pool_size=3),
    ConvLayer(40, 6, pool_size=3),
    ConvLayer(50, 5, pool_size=3),
)
HIDDEN_WIDTH = 152


class CnnNet(nn.Module):
    """From a standardised window to each appliance's power at its centre, in standard deviations."""

    appliances: int

    @nn.compact
    def __call__(
        self, window: Float[Array, "batch time"], train: bool
    ) -> dict[str, Float[Array, "batch 1 appliances"]]:
        x = ConvStack(TRUNK, name="trunk")(window[..., None])
        x = x.reshape(len(x), -1)
        x = nn.relu(nn.Dense(HIDDEN_WIDTH, name="hidden")(x))
        x = nn.Dense(self.appliances, name="out")(x)
        return {"appliances": x[:, None]}
