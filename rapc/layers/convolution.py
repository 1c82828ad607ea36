"""Same-padded convolutions, with gradients that are fast on a CPU."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax

_conv = partial(lax.conv_general_dilated, dimension_numbers=("NWC", "WIO", "NWC"))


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
