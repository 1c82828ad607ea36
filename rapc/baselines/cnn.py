"""A multi-appliance sequence-to-point CNN, sized to Table 9."""

import flax.linen as nn
from jax import Array

from rapc.layers import ConvStack

TRUNK = ((30, 10, 1, 1), (30, 8, 1, 3), (40, 6, 1, 3), (50, 5, 1, 3))


class CnnNet(nn.Module):
    appliances: int

    @nn.compact
    def __call__(self, window: Array, train: bool) -> dict[str, Array]:
        x = ConvStack(TRUNK, name="trunk")(window[..., None]).reshape(len(window), -1)
        x = nn.relu(nn.Dense(152, name="hidden")(x))
        return {"appliances": nn.Dense(self.appliances, name="out")(x)[:, None]}
