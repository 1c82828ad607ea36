"""MA-NILM, sized to Table 9: a shared trunk and a private one for each appliance, merged by attention."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from rapc.layers import ConvLayer, ConvStack

TRUNK = (
    ConvLayer(30, 10),
    ConvLayer(30, 8, stride=2, pool_size=3),
    ConvLayer(40, 6, pool_size=2),
    ConvLayer(50, 5, pool_size=2),
)
HIDDEN_WIDTH = 128


class ApplianceHead(nn.Module):
    """One appliance's private trunk, its attention over that trunk and the shared one, and its output."""

    @nn.compact
    def __call__(
        self, x: Float[Array, "batch time 1"], shared: Float[Array, "batch steps features"]
    ) -> Float[Array, "batch 1"]:
        batch, steps, _ = shared.shape
        private = ConvStack(TRUNK, name="trunk")(x)
        both = jnp.stack([shared, private], axis=2)  # [batch, steps, 2, features]

        joined = both.reshape(batch, steps, -1)
        scores = nn.Dense(joined.shape[-1], name="attention")(joined).reshape(both.shape)
        attention = nn.softmax(scores.astype(jnp.float32), axis=2).astype(both.dtype)
        merged = (attention * both).sum(axis=2)

        hidden = nn.relu(nn.Dense(HIDDEN_WIDTH, name="hidden")(merged.reshape(batch, -1)))
        return nn.Dense(1, name="out")(hidden)


class MaNilmNet(nn.Module):
    """From a standardised window to each appliance's power at its centre, in standard deviations."""

    appliances: int

    @nn.compact
    def __call__(
        self, window: Float[Array, "batch time"], train: bool
    ) -> dict[str, Float[Array, "batch 1 appliances"]]:
        x = window[..., None]
        shared = ConvStack(TRUNK, name="shared")(x)
        powers = [ApplianceHead(name=f"head{number}")(x, shared) for number in range(1, self.appliances + 1)]
        return {"appliances": jnp.stack(powers, axis=-1)}
