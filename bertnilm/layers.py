"""The embedding (section 3.1), the transformer block (section 3.3) and the decoder (section 3.4)."""

from functools import partial

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, ScalarLike

from rapc.layers import DotProductAttention, Dropout

EMBEDDING_KERNEL_SIZE = 5
POOL_SIZE = 2
DECONV_KERNEL_SIZE = 4
FEED_FORWARD_FACTOR = 4
NORM_EPSILON = 1e-6

# The authors draw every weight and bias from this distribution, except LayerNorm's.
WEIGHT_INIT = nn.initializers.truncated_normal(0.02)
Dense = partial(nn.Dense, kernel_init=WEIGHT_INIT, bias_init=WEIGHT_INIT)
Conv = partial(nn.Conv, kernel_init=WEIGHT_INIT, bias_init=WEIGHT_INIT)
ConvTranspose = partial(nn.ConvTranspose, kernel_init=WEIGHT_INIT, bias_init=WEIGHT_INIT)


def safe_sqrt(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """A square root whose gradient at 0 is 0, and not infinite."""
    is_positive = x > 0
    return jnp.where(is_positive, jnp.sqrt(jnp.where(is_positive, x, 1)), 0)


def l2_pool(x: Float[Array, "batch time width"]) -> Float[Array, "batch half_time width"]:
    """Equation 1: √(x₂ₜ² + x₂ₜ₊₁²) for each pair of time steps."""
    batch, _, width = x.shape
    pairs = x.reshape(batch, -1, POOL_SIZE, width)
    return safe_sqrt(pairs[:, :, 0] ** 2 + pairs[:, :, 1] ** 2)


class LayerNorm(nn.Module):
    """The authors' LayerNorm. Unlike Flax's, it divides by the unbiased standard deviation plus epsilon.

    The mean and the deviation are computed in float32.
    """

    @nn.compact
    def __call__(self, x: Float[Array, "*batch width"]) -> Float[Array, "*batch width"]:
        width = x.shape[-1]
        scale = self.param("scale", nn.initializers.ones, (width,))
        bias = self.param("bias", nn.initializers.zeros, (width,))

        x_float32 = x.astype(jnp.float32)
        centred = x_float32 - x_float32.mean(axis=-1, keepdims=True)
        variance = (centred**2).sum(axis=-1, keepdims=True) / (width - 1)
        inverse_deviation = 1 / (safe_sqrt(variance) + NORM_EPSILON)
        normalised = (centred * inverse_deviation).astype(x.dtype)
        return normalised * jnp.broadcast_to(scale, x.shape) + jnp.broadcast_to(bias, x.shape)


class Embedding(nn.Module):
    """Equation 2: LayerNorm(l2_pool(conv(x)) + positions), then dropout. The positions are learnt."""

    width: int
    convolution: bool
    """Without the convolution (section 5.1), the pooled window is broadcast onto the positions."""
    dropout_rate: ScalarLike

    @nn.compact
    def __call__(self, window: Float[Array, "batch time"], train: bool) -> Float[Array, "batch half_time width"]:
        x = window[..., None]
        if self.convolution:
            margin = EMBEDDING_KERNEL_SIZE // 2
            x = jnp.pad(x, [(0, 0), (margin, margin), (0, 0)], "edge")
            x = Conv(self.width, EMBEDDING_KERNEL_SIZE, padding="VALID", name="conv")(x)
        x = l2_pool(x)
        positions = self.param("positions", WEIGHT_INIT, (x.shape[1], self.width))
        x = LayerNorm(name="norm")(x + positions[None])
        return Dropout(self.dropout_rate)(x, train)


class Block(nn.Module):
    """Equations 4 to 7: self-attention and a feed-forward layer, each normalised after its residual sum.

    x = LayerNorm(x + Attention(x)), and then x = LayerNorm(x + W₂ GELU(W₁ x)).
    """

    heads: int
    dropout_rate: ScalarLike
    fused_attention: bool = False

    @nn.compact
    def __call__(self, x: Float[Array, "batch time width"], train: bool) -> Float[Array, "batch time width"]:
        width = x.shape[-1]
        dropout = partial(Dropout(self.dropout_rate), train=train)
        attention = DotProductAttention(self.heads, self.dropout_rate, self.fused_attention)

        query = Dense(width, name="query")(x)
        key = Dense(width, name="key")(x)
        value = Dense(width, name="value")(x)
        attended = Dense(width, name="out")(attention(query, key, value, train))
        x = LayerNorm(name="attention_norm")(x + dropout(attended))

        hidden = nn.gelu(Dense(FEED_FORWARD_FACTOR * width, name="expand")(x))
        fed_forward = Dense(width, name="contract")(hidden)
        x = LayerNorm(name="feed_forward_norm")(x + dropout(fed_forward))
        return dropout(x)


class Decoder(nn.Module):
    """Equation 8: W₂ tanh(W₁ deconv(x)). The transposed convolution undoes the pool's halving of the length."""

    width: int
    outputs: int

    @nn.compact
    def __call__(self, x: Float[Array, "batch time channels"]) -> Float[Array, "batch 2*time outputs"]:
        x = ConvTranspose(self.width, (DECONV_KERNEL_SIZE,), strides=(POOL_SIZE,), name="deconv")(x)
        x = jnp.tanh(Dense(self.width // 2, name="hidden")(x))
        return Dense(self.outputs, name="out")(x)
