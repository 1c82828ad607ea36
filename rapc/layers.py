"""Layers that every model shares, written for speed on a CPU as well as on accelerators."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax

_conv = partial(lax.conv_general_dilated, dimension_numbers=("NWC", "WIO", "NWC"))
_NORM_EPSILON = 1e-3


def _same_padding(length: int, taps: int, stride: int, dilation: int) -> tuple[int, int]:
    total = max((-(-length // stride) - 1) * stride + (taps - 1) * dilation + 1 - length, 0)
    return total // 2, total - total // 2


@partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def _wide_conv(x: Array, kernel: Array, stride: int, dilation: int) -> Array:
    return _conv(x, kernel, (stride,), "SAME", rhs_dilation=(dilation,))


def _transposed(rows: Array) -> Array:
    """`rows.T` for a tall matrix. On a CPU a product with the identity does it three times as fast as a copy."""
    return lax.dot_general(jnp.eye(rows.shape[1], dtype=rows.dtype), rows, (((1,), (1,)), ((), ())))


@jax.custom_vjp
def _project(rows: Array, kernel: Array) -> Array:
    return rows @ kernel


_project.defvjp(
    lambda rows, kernel: (rows @ kernel, (rows, kernel)),
    lambda saved, g: (g @ saved[1].T, _transposed(saved[0]) @ g),
)


def _wide_conv_backward(stride: int, dilation: int, saved: tuple[Array, Array], g: Array) -> tuple[Array, Array]:
    """Both gradients as convolutions in the forward layout.

    JAX's own rule permutes the dimension numbers instead. Inside a loop, XLA's CPU back end has no fast
    kernel for those, and a training step takes about 40 times as long.
    """
    x, kernel = saved
    length, taps = x.shape[1], kernel.shape[0]
    left, right = _same_padding(length, taps, stride, dilation)
    if stride > 1 and dilation == 1:
        # Each phase of the stride has its own taps, so no product with an inserted zero is needed.
        phases = jnp.pad(kernel, [(0, -taps % stride), (0, 0), (0, 0)]).reshape(-1, stride * x.shape[2], g.shape[2])
        padding = (len(phases) - 1, -(-(length + left) // stride) - g.shape[1])
        dx = _conv(g, phases[::-1].swapaxes(1, 2), (1,), [padding]).reshape(len(x), -1, x.shape[2])
        dx = dx[:, left : left + length]
    else:
        padding = ((taps - 1) * dilation - left, length + left - (g.shape[1] - 1) * stride - 1)
        dx = _conv(g, kernel[::-1].swapaxes(1, 2), (1,), [padding], (stride,), (dilation,))
    channels_first = _transposed(x.swapaxes(0, 1).reshape(-1, x.shape[2])).reshape(x.shape[::-1])
    dkernel = _conv(channels_first, g.swapaxes(0, 1), (dilation,), [(left, right)], rhs_dilation=(stride,))
    return dx, dkernel[:, :taps].swapaxes(0, 1)


_wide_conv.defvjp(lambda x, kernel, *steps: (_wide_conv(x, kernel, *steps), (x, kernel)), _wide_conv_backward)


def patches(x: Array, taps: int, stride: int = 1, dilation: int = 1, mode: str = "constant") -> Array:
    """[batch, time, channels] to [batch, time / stride, taps * channels]: what each output sees."""
    padded = jnp.pad(x, [(0, 0), _same_padding(x.shape[1], taps, stride, dilation), (0, 0)], mode)
    reach = (-(-x.shape[1] // stride) - 1) * stride + 1
    starts = range(0, taps * dilation, dilation)
    return jnp.concatenate([padded[:, start : start + reach : stride] for start in starts], axis=-1)


def conv(x: Array, kernel: Array, stride: int = 1, dilation: int = 1) -> Array:
    """Same-padded convolution of [batch, time, in] with a kernel of [taps, in, out]."""
    taps, channels, features = kernel.shape
    if taps == 1 or channels == 1:
        rows = patches(x, taps, stride, dilation).reshape(-1, taps * channels)
        return _project(rows, kernel.reshape(-1, features)).reshape(len(x), -1, features)
    return _wide_conv(x, kernel, stride, dilation)


class Conv(nn.Module):
    features: int
    taps: int
    stride: int = 1
    dilation: int = 1
    use_bias: bool = True

    @nn.compact
    def __call__(self, x: Array) -> Array:
        kernel = self.param("kernel", nn.initializers.glorot_uniform(), (self.taps, x.shape[-1], self.features))
        y = conv(x, kernel, self.stride, self.dilation)
        if self.use_bias:
            y += self.param("bias", nn.initializers.zeros, (self.features,))[None, None]
        return y


def dropout(x: Array, rate: float, key: Array | None) -> Array:
    """Dropout whose mask is a hash of each element's position. With no key it does nothing.

    The hash (MurmurHash3's finaliser) fuses with its neighbours, so no mask is drawn or stored.
    """
    if key is None or not rate:
        return x
    step, offset = jax.random.key_data(key)
    h = lax.iota(jnp.uint32, x.size).reshape(x.shape) * (step | 1) + offset
    h = (h ^ (h >> 16)) * jnp.uint32(0x85EBCA6B)
    h = (h ^ (h >> 13)) * jnp.uint32(0xC2B2AE35)
    return jnp.where(h >= jnp.uint32(rate * 2**32), x * (1 / (1 - rate)), 0)


def attend(query: Array, key: Array, value: Array, heads: int, rate: float = 0, rng: Array | None = None) -> Array:
    """Multi-head attention over the next-to-last axis, with dropout on the weights."""

    def split(x: Array) -> Array:
        return x.reshape(-1, x.shape[-2], heads, x.shape[-1] // heads).swapaxes(1, 2)

    scores = split(query * (query.shape[-1] // heads) ** -0.5) @ split(key).swapaxes(2, 3)
    return (dropout(jax.nn.softmax(scores), rate, rng) @ split(value)).swapaxes(1, 2).reshape(query.shape)


def _normalise_forward(x: Array, scale: Array, bias: Array) -> tuple[tuple[Array, Array, Array], tuple[Array, ...]]:
    mean = x.mean(axis=(0, 1), keepdims=True)
    variance = jnp.maximum((x * x).mean(axis=(0, 1), keepdims=True) - mean * mean, 0)
    inverse = lax.rsqrt(variance + _NORM_EPSILON)
    return (x * (scale * inverse) + (bias - mean * scale * inverse), mean, variance), (x, mean, inverse, scale)


@jax.custom_vjp
def _normalise(x: Array, scale: Array, bias: Array) -> tuple[Array, Array, Array]:
    """The output, and the batch's mean and variance, which carry no gradient."""
    return _normalise_forward(x, scale, bias)[0]


def _normalise_backward(saved: tuple[Array, ...], cotangents: tuple[Array, ...]) -> tuple[Array, Array, Array]:
    """Two sums and one pass over the activations, where automatic differentiation takes several of each."""
    (x, mean, inverse, scale), g = saved, cotangents[0]
    dbias = g.sum(axis=(0, 1), keepdims=True)
    dscale = ((g * x).sum(axis=(0, 1), keepdims=True) - dbias * mean) * inverse
    gain, count = scale * inverse, x.shape[0] * x.shape[1]
    slope = gain * inverse * dscale / count
    return g * gain - x * slope + (mean * slope - gain * dbias / count), dscale, dbias


_normalise.defvjp(_normalise_forward, _normalise_backward)


class BatchNorm(nn.Module):
    """Over the batch and time of [batch, time, channels]."""

    momentum: float = 0.9

    @nn.compact
    def __call__(self, x: Array, train: bool) -> Array:
        shape = x.shape[-1:]
        scale, bias = self.param("scale", nn.initializers.ones, shape), self.param("bias", nn.initializers.zeros, shape)
        mean = self.variable("batch_stats", "mean", jnp.zeros, shape)
        variance = self.variable("batch_stats", "var", jnp.ones, shape)
        if not train:
            gain = scale * lax.rsqrt(variance.value + _NORM_EPSILON)
            return x * gain[None, None] + (bias - mean.value * gain)[None, None]
        y, *measured = _normalise(x, scale[None, None], bias[None, None])
        for running, value in zip((mean, variance), measured, strict=True):
            running.value = self.momentum * running.value + (1 - self.momentum) * value[0, 0]
        return y


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def peak(x: Array, axis: int) -> Array:
    """`x.max(axis)`, with a gradient that is always finite."""
    return x.max(axis)


@peak.defjvp
def _peak_tangent(axis: int, primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    """JAX's own rule divides by the count of `x == max`. XLA may work `x` out twice, once with a fused
    multiply-add, and then that count can be 0. So allow for rounding, and never divide by 0."""
    (x,), (dx,) = primals, tangents
    top = x.max(axis, keepdims=True)
    hits = x >= top - 1e-6 * (1 + abs(top))
    return top.squeeze(axis), jnp.where(hits, dx, 0).sum(axis) / jnp.maximum(hits.sum(axis, dtype=x.dtype), 1)


def max_pool(x: Array, size: int) -> Array:
    """Over time, in groups of `size`. A short last group is filled with its last sample."""
    filled = jnp.pad(x, [(0, 0), (0, -x.shape[1] % size), (0, 0)], "edge")
    return peak(filled.reshape(x.shape[0], -1, size, x.shape[2]), 2)


class ConvStack(nn.Module):
    """Convolutions with ReLU, each given as (filters, taps, stride, pool)."""

    layers: tuple[tuple[int, int, int, int], ...]

    @nn.compact
    def __call__(self, x: Array) -> Array:
        for number, (features, taps, stride, pool) in enumerate(self.layers, 1):
            x = nn.relu(Conv(features, taps, stride, name=f"conv{number}")(x))
            x = max_pool(x, pool) if pool > 1 else x
        return x


# The convolutions of the sequence-to-point network that several baselines start from.
SEQ2POINT = ((30, 10, 1, 1), (30, 8, 1, 1), (40, 6, 1, 1), (50, 5, 1, 1), (50, 5, 1, 1))
