"""MA-NILM, sized to Table 9: a shared trunk and one per appliance, merged by attention."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from rapc.layers import ConvStack

TRUNK = ((30, 10, 1, 1), (30, 8, 2, 3), (40, 6, 1, 2), (50, 5, 1, 2))


class Head(nn.Module):
    @nn.compact
    def __call__(self, x: Array, shared: Array) -> Array:
        both = jnp.stack([shared, ConvStack(TRUNK, name="trunk")(x)], axis=2)
        flat = both.reshape(*shared.shape[:2], -1)
        scores = nn.Dense(flat.shape[-1], name="attention")(flat).reshape(both.shape)
        attention = nn.softmax(scores.astype(jnp.float32), axis=2).astype(both.dtype)
        merged = (attention * both).sum(axis=2).reshape(len(x), -1)
        return nn.Dense(1, name="out")(nn.relu(nn.Dense(128, name="hidden")(merged)))


class MaNilmNet(nn.Module):
    appliances: int

    @nn.compact
    def __call__(self, window: Array, train: bool) -> dict[str, Array]:
        x = window[..., None]
        shared = ConvStack(TRUNK, name="shared")(x)
        heads = [Head(name=f"head{number + 1}")(x, shared) for number in range(self.appliances)]
        return {"appliances": jnp.stack(heads, axis=-1)}
