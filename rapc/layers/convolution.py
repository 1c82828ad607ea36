"""Same-padded convolutions, with gradients that are fast on a CPU."""

from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax

from rapc.layers.device import tuned_for_cpu
from rapc.layers.projection import project, transposed

_conv = partial(lax.conv_general_dilated, dimension_numbers=("NWC", "WIO", "NWC"))


def same_padding(length: int, taps: int, stride: int, dilation: int) -> tuple[int, int]:
    total = max((-(-length // stride) - 1) * stride + (taps - 1) * dilation + 1 - length, 0)
    return total // 2, total - total // 2


def padded_conv(x: Array, kernel: Array, stride: int, dilation: int, padding: tuple[int, int]) -> Array:
    return _conv(x, kernel, (stride,), [padding], rhs_dilation=(dilation,))


@partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def _wide_conv(x: Array, kernel: Array, stride: int, dilation: int) -> Array:
    return padded_conv(x, kernel, stride, dilation, same_padding(x.shape[1], len(kernel), stride, dilation))


def _wide_conv_backward(stride: int, dilation: int, saved: tuple[Array, Array], g: Array) -> tuple[Array, Array]:
    """Both gradients as convolutions in the forward layout.

    JAX's own rule permutes the dimension numbers instead. Inside a loop, XLA's CPU back end has no fast
    kernel for those, and a training step takes about 40 times as long.
    """
    x, kernel = saved
    length, taps = x.shape[1], kernel.shape[0]
    left, right = same_padding(length, taps, stride, dilation)
    if stride > 1 and dilation == 1:
        # Each phase of the stride has its own taps, so no product with an inserted zero is needed.
        phases = jnp.pad(kernel, [(0, -taps % stride), (0, 0), (0, 0)]).reshape(-1, stride * x.shape[2], g.shape[2])
        padding = (len(phases) - 1, -(-(length + left) // stride) - g.shape[1])
        dx = _conv(g, phases[::-1].swapaxes(1, 2), (1,), [padding]).reshape(len(x), -1, x.shape[2])
        dx = dx[:, left : left + length]
    else:
        padding = ((taps - 1) * dilation - left, length + left - (g.shape[1] - 1) * stride - 1)
        dx = _conv(g, kernel[::-1].swapaxes(1, 2), (1,), [padding], (stride,), (dilation,))
    channels_first = transposed(x.swapaxes(0, 1).reshape(-1, x.shape[2])).reshape(x.shape[::-1])
    dkernel = _conv(channels_first, g.swapaxes(0, 1), (dilation,), [(left, right)], rhs_dilation=(stride,))
    return dx, dkernel[:, :taps].swapaxes(0, 1)


_wide_conv.defvjp(lambda x, kernel, *steps: (_wide_conv(x, kernel, *steps), (x, kernel)), _wide_conv_backward)


def patches(x: Array, taps: int, stride: int = 1, dilation: int = 1, mode: str = "constant") -> Array:
    """[batch, time, channels] to [batch, time / stride, taps * channels]: what each output sees."""
    padded = jnp.pad(x, [(0, 0), same_padding(x.shape[1], taps, stride, dilation), (0, 0)], mode)
    reach = (-(-x.shape[1] // stride) - 1) * stride + 1
    starts = range(0, taps * dilation, dilation)
    return jnp.concatenate([padded[:, start : start + reach : stride] for start in starts], axis=-1)


def conv(x: Array, kernel: Array, stride: int = 1, dilation: int = 1) -> Array:
    """Same-padded convolution of [batch, time, in] with a kernel of [taps, in, out]."""
    taps, channels, features = kernel.shape
    if taps == 1 or channels == 1:
        rows = patches(x, taps, stride, dilation).reshape(-1, taps * channels)
        return project(rows, kernel.reshape(-1, features)).reshape(len(x), -1, features)
    if tuned_for_cpu():
        return _wide_conv(x, kernel, stride, dilation)
    return padded_conv(x, kernel, stride, dilation, same_padding(x.shape[1], taps, stride, dilation))


class Conv(nn.Module):
    features: int
    taps: int
    stride: int = 1
    dilation: int = 1
    use_bias: bool = True

    @nn.compact
    def __call__(self, x: Any) -> Any:
        """`x` is an array or, where there is no bias, a `Sliding` that stands for one."""
        kernel = self.param("kernel", nn.initializers.glorot_uniform(), (self.taps, x.shape[-1], self.features))
        y = getattr(type(x), "conv", conv)(x, kernel, self.stride, self.dilation)
        if self.use_bias:
            y += self.param("bias", nn.initializers.zeros, (self.features,))[None, None]
        return y
