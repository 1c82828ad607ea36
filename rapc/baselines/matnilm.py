"""MATNilm, sized to Table 9: attention over time and across appliances, with power gated by state."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from rapc.layers import SEQ2POINT, ConvStack, attend

WIDTH = 32
HEADS = 2


class Attention(nn.Module):
    @nn.compact
    def __call__(self, x: Array) -> Array:
        query, key, value = jnp.split(nn.Dense(3 * WIDTH)(x), 3, axis=-1)
        return nn.LayerNorm()(x + nn.Dense(WIDTH)(attend(query, key, value, HEADS)))


class FeedForward(nn.Module):
    @nn.compact
    def __call__(self, x: Array) -> Array:
        return nn.LayerNorm()(x + nn.Dense(WIDTH)(nn.relu(nn.Dense(56)(x))))


class Readout(nn.Module):
    @nn.compact
    def __call__(self, x: Array) -> Array:
        return nn.Dense(1, kernel_init=nn.initializers.normal(1e-3))(FeedForward()(x).reshape(len(x), -1))


class Block(nn.Module):
    """One [batch, time, width] stream per appliance. The last block leaves its feed-forward to the readouts."""

    last: bool

    @nn.compact
    def __call__(self, streams: list[Array]) -> list[Array]:
        across = Attention(name="across")(jnp.stack([Attention()(x) for x in streams], axis=2))
        return [x if self.last else FeedForward()(x) for x in jnp.unstack(across, axis=2)]


class MatNilmNet(nn.Module):
    """Also returns `state`, the logit of each appliance being ON."""

    appliances: int

    @nn.compact
    def __call__(self, window: Array, train: bool) -> dict[str, Array]:
        streams = [ConvStack((*SEQ2POINT, (WIDTH, 5, 1, 6)), name="trunk")(window[..., None])] * self.appliances
        for number in (1, 2, 3):
            streams = Block(last=number == 3, name=f"block{number}")(streams)
        power, state = (
            jnp.stack([Readout(name=f"{kind}{number}")(x) for number, x in enumerate(streams, 1)], axis=-1)
            for kind in ("power", "state")
        )
        return {"appliances": power * nn.sigmoid(state), "state": state}
