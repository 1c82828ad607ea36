"""MATNilm, sized to Table 9: attention over time and across appliances, with each power gated by a state.

Flax names an unnamed layer by its class and by the order in which it was made. Stored models hold those names.
"""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from rapc.layers import SEQ2POINT, ConvLayer, ConvStack, DotProductAttention

WIDTH = 32
FEED_FORWARD_WIDTH = 56
HEADS = 2
BLOCKS = 3
TRUNK = (*SEQ2POINT, ConvLayer(WIDTH, 5, pool_size=6))
READOUT_INIT = nn.initializers.normal(1e-3)

Streams = list[Float[Array, "batch time width"]]
"""The activations of each appliance."""


class Attention(nn.Module):
    """Self-attention among the tokens, then a residual sum and LayerNorm."""

    @nn.compact
    def __call__(self, x: Float[Array, "*batch tokens width"]) -> Float[Array, "*batch tokens width"]:
        query, key, value = jnp.split(nn.Dense(3 * WIDTH)(x), 3, axis=-1)
        attended = DotProductAttention(HEADS)(query, key, value, train=False)
        return nn.LayerNorm()(x + nn.Dense(WIDTH)(attended))


class FeedForward(nn.Module):
    """Two dense layers, then a residual sum and LayerNorm."""

    @nn.compact
    def __call__(self, x: Float[Array, "batch time width"]) -> Float[Array, "batch time width"]:
        contract = nn.Dense(WIDTH)
        expand = nn.Dense(FEED_FORWARD_WIDTH)
        return nn.LayerNorm()(x + contract(nn.relu(expand(x))))


class Block(nn.Module):
    """Attention over time within each appliance, attention across the appliances, and a feed-forward layer."""

    is_last: bool
    """The last block leaves its feed-forward layer to the readouts, which have one for power and one for state."""

    @nn.compact
    def __call__(self, streams: Streams) -> Streams:
        streams = [Attention()(x) for x in streams]
        together = jnp.stack(streams, axis=2)  # [batch, time, appliances, width]
        together = Attention(name="across")(together)
        streams = list(jnp.unstack(together, axis=2))
        if self.is_last:
            return streams
        return [FeedForward()(x) for x in streams]


class Readout(nn.Module):
    """From one appliance's activations to one number."""

    @nn.compact
    def __call__(self, x: Float[Array, "batch time width"]) -> Float[Array, "batch 1"]:
        x = FeedForward()(x)
        return nn.Dense(1, kernel_init=READOUT_INIT)(x.reshape(len(x), -1))


class MatNilmNet(nn.Module):
    """From a standardised window to each appliance's power at its centre, in standard deviations.

    The output `state` is the logit of each appliance being ON.
    """

    appliances: int

    @nn.compact
    def __call__(
        self, window: Float[Array, "batch time"], train: bool
    ) -> dict[str, Float[Array, "batch 1 appliances"]]:
        x = ConvStack(TRUNK, name="trunk")(window[..., None])
        streams = [x] * self.appliances
        for number in range(1, BLOCKS + 1):
            streams = Block(is_last=number == BLOCKS, name=f"block{number}")(streams)

        powers = [Readout(name=f"power{number}")(x) for number, x in enumerate(streams, 1)]
        states = [Readout(name=f"state{number}")(x) for number, x in enumerate(streams, 1)]
        power, state = jnp.stack(powers, axis=-1), jnp.stack(states, axis=-1)
        return {"appliances": power * nn.sigmoid(state), "state": state}
