"""The embedding (section 3.1), the transformer block (3.3) and the decoder (3.4)."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from rapc.layers import Linear, attend, dropout, patches, project

initial = nn.initializers.truncated_normal(0.02)
Dense = partial(Linear, initial=initial)


def safe_sqrt(x: Array) -> Array:
    """A square root whose gradient at 0 is 0, not infinite."""
    return jnp.where(x > 0, jnp.sqrt(jnp.where(x > 0, x, 1)), 0)


def l2_pool(x: Array) -> Array:
    """Equation 1: [batch, time, width] to [batch, time / 2, width]."""
    pairs = x.reshape(x.shape[0], -1, 2, x.shape[-1])
    return safe_sqrt(pairs[:, :, 0] ** 2 + pairs[:, :, 1] ** 2)


def split(key: Array | None, count: int) -> list[Array | None]:
    return [None] * count if key is None else list(jax.random.split(key, count))


class LayerNorm(nn.Module):
    """As the authors have it: divided by the unbiased deviation plus 1e-6. The statistics are in float32."""

    @nn.compact
    def __call__(self, x: Array) -> Array:
        width = x.shape[-1]
        scale = self.param("scale", nn.initializers.ones, (width,))
        bias = self.param("bias", nn.initializers.zeros, (width,))
        wide = x.astype(jnp.float32)
        centred = wide - wide.mean(axis=-1, keepdims=True)
        deviation = safe_sqrt((centred**2).sum(axis=-1, keepdims=True) / (width - 1))
        normalised = (centred * (1 / (deviation + 1e-6))).astype(x.dtype)
        return normalised * jnp.broadcast_to(scale, x.shape) + jnp.broadcast_to(bias, x.shape)


class Embedding(nn.Module):
    """Equation 2. Without the convolution, the pooled input is broadcast onto the positions."""

    width: int
    convolution: bool
    rate: float

    @nn.compact
    def __call__(self, window: Array, key: Array | None) -> Array:
        x = window[..., None]
        if self.convolution:
            x = Dense(self.width, name="conv")(patches(x, 5, mode="edge"))
        positions = self.param("positions", initial, (window.shape[1] // 2, self.width))
        return dropout(LayerNorm(name="norm")(l2_pool(x) + positions[None]), self.rate, key)


class Block(nn.Module):
    """Equations 4-7, normalised after each residual sum."""

    heads: int
    rate: float

    @nn.compact
    def __call__(self, x: Array, key: Array | None) -> Array:
        shape, width, keys = x.shape, x.shape[-1], split(key, 4)
        x = x.reshape(-1, width)
        q, k, v = Dense(3 * width, parts=3, name="query_key_value")(x.reshape(shape))
        attended = attend(q, k, v, self.heads, self.rate, keys[0]).reshape(-1, width)
        x = LayerNorm(name="attention_norm")(x + dropout(Dense(width, name="out")(attended), self.rate, keys[1]))
        y = Dense(width, name="contract")(nn.gelu(Dense(4 * width, name="expand")(x)))
        x = LayerNorm(name="feed_forward_norm")(x + dropout(y, self.rate, keys[2]))
        return dropout(x, self.rate, keys[3]).reshape(shape)


class Decoder(nn.Module):
    """Equation 8: [batch, time, any] to [batch, 2 * time, outputs]."""

    width: int
    outputs: int

    @nn.compact
    def __call__(self, x: Array) -> Array:
        batch, length, channels = x.shape
        hidden = self.width // 2
        deconv = self.param("deconv_kernel", initial, (channels, 4, self.width))
        deconv_bias = self.param("deconv_bias", initial, (self.width,))
        dense = self.param("hidden_kernel", initial, (self.width, hidden))
        dense_bias = self.param("hidden_bias", initial, (hidden,))
        # Nothing non-linear lies between the transposed convolution (kernel 4, stride 2, padding 1) and the
        # dense layer, so their kernels are multiplied first: the same function for 40% of the work.
        kernel = (deconv.reshape(-1, self.width) @ dense).reshape(channels, -1)
        taps = project(x.reshape(-1, channels), kernel).reshape(batch, length, 4, hidden)
        even = taps[:, :, 1] + jnp.pad(taps[:, :-1, 3], [(0, 0), (1, 0), (0, 0)])
        odd = taps[:, :, 2] + jnp.pad(taps[:, 1:, 0], [(0, 0), (0, 1), (0, 0)])
        y = jnp.concatenate([even, odd], axis=-1).reshape(-1, hidden) + (deconv_bias @ dense + dense_bias)[None]
        return Dense(self.outputs, name="out")(jnp.tanh(y)).reshape(batch, 2 * length, self.outputs)
