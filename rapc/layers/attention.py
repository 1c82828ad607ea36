"""Multi-head attention, without its projections."""

from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, ScalarLike

from rapc.layers.device import platform
from rapc.layers.dropout import Dropout


def fused_attention(
    query: Float[Array, "batch time heads depth"],
    key: Float[Array, "batch time heads depth"],
    value: Float[Array, "batch time heads depth"],
) -> Float[Array, "batch time heads depth"]:
    """Attention by cuDNN's fused kernel on a GPU, and by XLA elsewhere. The kernel needs its inputs in bfloat16."""
    dtype = value.dtype
    query, key, value = (x.astype(jnp.bfloat16) for x in (query, key, value))
    implementation: Literal["cudnn", "xla"] = "cudnn" if platform() == "gpu" else "xla"
    return jax.nn.dot_product_attention(query, key, value, implementation=implementation).astype(dtype)


class DotProductAttention(nn.Module):
    """softmax(Q Kᵀ / √depth) V for each head, where `depth` is the width over the number of heads.

    The softmax is in float32, whatever the inputs are.
    """

    heads: int
    dropout_rate: ScalarLike | None = None
    """Of the attention weights, in training."""
    fused: bool = False
    """Use `fused_attention`, which never forms the weights, and so drops none of them."""

    @nn.compact
    def __call__(
        self,
        query: Float[Array, "*batch time width"],
        key: Float[Array, "*batch time width"],
        value: Float[Array, "*batch time width"],
        train: bool,
    ) -> Float[Array, "*batch time width"]:
        *_, time, width = shape = query.shape
        depth = width // self.heads
        query, key, value = (x.reshape(-1, time, self.heads, depth) for x in (query, key, value))

        if self.fused:
            return fused_attention(query, key, value).reshape(shape)

        query, key, value = (x.swapaxes(1, 2) for x in (query, key, value))  # [batch, heads, time, depth]
        scores = (query * depth**-0.5) @ key.swapaxes(2, 3)  # [batch, heads, time, time]
        weights = jax.nn.softmax(scores.astype(jnp.float32))
        if self.dropout_rate is not None:
            weights = Dropout(self.dropout_rate)(weights, train)
        attended = weights.astype(value.dtype) @ value
        return attended.swapaxes(1, 2).reshape(shape)
