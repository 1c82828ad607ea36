"""Batch normalisation with a hand-written gradient for a CPU."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax

from rapc.layers.device import tuned_for_cpu

_NORM_EPSILON = 1e-3


def _normalise_forward(x: Array, scale: Array, bias: Array) -> tuple[tuple[Array, Array, Array], tuple[Array, ...]]:
    mean = x.mean(axis=(0, 1), keepdims=True)
    variance = jnp.maximum((x * x).mean(axis=(0, 1), keepdims=True) - mean * mean, 0)
    inverse = lax.rsqrt(variance + _NORM_EPSILON)
    return (x * (scale * inverse) + (bias - mean * scale * inverse), mean, variance), (x, mean, inverse, scale)


def _normalise(x: Array, scale: Array, bias: Array) -> tuple[Array, Array, Array]:
    """The output, and the batch's mean and variance."""
    return _normalise_forward(x, scale, bias)[0]


def _normalise_backward(saved: tuple[Array, ...], cotangents: tuple[Array, ...]) -> tuple[Array, Array, Array]:
    """Two sums and one pass over the activations, where automatic differentiation takes several of each.

    The mean and variance only update the running statistics, so their cotangents are not used.
    """
    (x, mean, inverse, scale), g = saved, cotangents[0]
    dbias = g.sum(axis=(0, 1), keepdims=True)
    dscale = ((g * x).sum(axis=(0, 1), keepdims=True) - dbias * mean) * inverse
    gain, count = scale * inverse, x.shape[0] * x.shape[1]
    slope = gain * inverse * dscale / count
    return g * gain - x * slope + (mean * slope - gain * dbias / count), dscale, dbias


_tuned_normalise = jax.custom_vjp(_normalise)
_tuned_normalise.defvjp(_normalise_forward, _normalise_backward)


class BatchNorm(nn.Module):
    """Over the batch and time of [batch, time, channels]."""

    momentum: float = 0.9

    @nn.compact
    def __call__(self, x: Array, train: bool) -> Array:
        shape, kind = x.shape[-1:], x.dtype
        scale, bias = self.param("scale", nn.initializers.ones, shape), self.param("bias", nn.initializers.zeros, shape)
        mean = self.variable("batch_stats", "mean", jnp.zeros, shape)
        variance = self.variable("batch_stats", "var", jnp.ones, shape)
        # Statistics need full precision, whatever the activations have.
        x, scale, bias = (values.astype(jnp.float32) for values in (x, scale, bias))
        if not train:
            gain = scale * lax.rsqrt(variance.value + _NORM_EPSILON)
            return (x * gain[None, None] + (bias - mean.value * gain)[None, None]).astype(kind)
        normalise = _tuned_normalise if tuned_for_cpu() else _normalise
        y, *measured = normalise(x, scale[None, None], bias[None, None])
        for running, value in zip((mean, variance), measured, strict=True):
            running.value = self.momentum * running.value + (1 - self.momentum) * value[0, 0]
        return y.astype(kind)
