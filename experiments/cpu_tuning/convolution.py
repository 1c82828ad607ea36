"""One-dimensional convolutions whose gradients are themselves convolutions in the forward layout.

JAX's own rule permutes the dimension numbers instead. Inside a loop, XLA's CPU back end has no fast kernel for those.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float

from experiments.cpu_tuning.products import transposed

_convolve = partial(lax.conv_general_dilated, dimension_numbers=("NWC", "WIO", "NWC"))

Inputs = Float[Array, "batch time channels"]
Kernel = Float[Array, "kernel_size channels features"]
Outputs = Float[Array, "batch output_time features"]


class Spacing(NamedTuple):
    """How a kernel moves over its input, which has `before` and `after` zeros of padding."""

    stride: int
    dilation: int
    before: int
    after: int


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def conv(x: Inputs, kernel: Kernel, spacing: Spacing) -> Outputs:
    """`lax.conv_general_dilated`, with the gradients below."""
    stride, dilation, before, after = spacing
    return _convolve(x, kernel, (stride,), [(before, after)], rhs_dilation=(dilation,))


def _conv_forward(x: Inputs, kernel: Kernel, spacing: Spacing) -> tuple[Outputs, tuple[Inputs, Kernel]]:
    return conv(x, kernel, spacing), (x, kernel)


def _conv_backward(spacing: Spacing, residuals: tuple[Inputs, Kernel], output_grad: Outputs) -> tuple[Inputs, Kernel]:
    x, kernel = residuals
    has_phases = spacing.stride > 1 and spacing.dilation == 1 and spacing.before >= 0
    input_gradient = _strided_input_gradient if has_phases else _input_gradient
    return input_gradient(x, kernel, spacing, output_grad), _kernel_gradient(x, kernel, spacing, output_grad)


conv.defvjp(_conv_forward, _conv_backward)


def _input_gradient(x: Inputs, kernel: Kernel, spacing: Spacing, output_grad: Outputs) -> Inputs:
    """The transposed convolution: the output's gradient, spread out by the stride, under the reversed kernel."""
    stride, dilation, before, _ = spacing
    spread_length = (output_grad.shape[1] - 1) * stride + 1
    padding = ((len(kernel) - 1) * dilation - before, x.shape[1] + before - spread_length)
    reversed_kernel = kernel[::-1].swapaxes(1, 2)
    return _convolve(output_grad, reversed_kernel, (1,), [padding], lhs_dilation=(stride,), rhs_dilation=(dilation,))


def _strided_input_gradient(x: Inputs, kernel: Kernel, spacing: Spacing, output_grad: Outputs) -> Inputs:
    """The same without multiplying by inserted zeros. Each phase of the stride has its own part of the kernel."""
    stride, _, before, _ = spacing
    batch, time, channels = x.shape
    kernel_size, _, features = kernel.shape
    whole_strides = jnp.pad(kernel, [(0, -kernel_size % stride), (0, 0), (0, 0)])
    by_phase = whole_strides.reshape(-1, stride * channels, features)
    padding = (len(by_phase) - 1, math.ceil((time + before) / stride) - output_grad.shape[1])
    phases = _convolve(output_grad, by_phase[::-1].swapaxes(1, 2), (1,), [padding])
    return phases.reshape(batch, -1, channels)[:, before : before + time]


def _kernel_gradient(x: Inputs, kernel: Kernel, spacing: Spacing, output_grad: Outputs) -> Kernel:
    """The input convolved with the output's gradient, where the batch takes the place of the channels."""
    stride, dilation, before, after = spacing
    batch, time, channels = x.shape
    channels_first = transposed(x.swapaxes(0, 1).reshape(-1, channels)).reshape(channels, time, batch)
    as_kernel = output_grad.swapaxes(0, 1)
    gradient = _convolve(channels_first, as_kernel, (dilation,), [(before, after)], rhs_dilation=(stride,))
    return gradient[:, : len(kernel)].swapaxes(0, 1)


def conv_as_product(x: Inputs, kernel: Kernel, spacing: Spacing) -> Outputs:
    """The same convolution as one matrix product, which is faster for one input channel or a pointwise kernel."""
    stride, dilation, before, after = spacing
    kernel_size, channels, features = kernel.shape
    padded = lax.pad(x, jnp.zeros((), x.dtype), [(0, 0, 0), (before, after, 0), (0, 0, 0)])
    starts_per_window = padded.shape[1] - (kernel_size - 1) * dilation
    offsets = range(0, kernel_size * dilation, dilation)
    patches = jnp.concatenate([padded[:, offset : offset + starts_per_window : stride] for offset in offsets], axis=-1)
    outputs = patches.reshape(-1, kernel_size * channels) @ kernel.reshape(-1, features)
    return outputs.reshape(len(x), -1, features)


def _conv_general_dilated(
    x: Array, kernel: Array, strides: Sequence[int], padding: Any, rhs_dilation: Sequence[int], **_: Any
) -> Array:
    """Stands in for `lax.conv_general_dilated`, in the one-dimensional form in which `nn.Conv` calls it."""
    (stride,), (dilation,) = strides, rhs_dilation
    kernel_size, channels, _features = kernel.shape
    if isinstance(padding, str):
        padding = lax.padtype_to_pads(x.shape[1:2], [(kernel_size - 1) * dilation + 1], strides, padding)
    ((before, after),) = padding
    spacing = Spacing(stride, dilation, int(before), int(after))
    if kernel_size == 1 or channels == 1:
        return conv_as_product(x, kernel, spacing)
    return conv(x, kernel, spacing)


def conv_with_fast_gradients(layer: nn.Conv, plain: Callable[..., Array], inputs: Array) -> Array:
    """An ordinary one-dimensional `nn.Conv`, with the convolutions above. Any other kind stays as it is."""
    is_one_dimensional = nn.meta.unbox(layer.variables["params"])["kernel"].ndim == 3
    is_ordinary = layer.feature_group_count == 1 and layer.input_dilation in (1, None)
    if not (is_one_dimensional and is_ordinary) or layer.conv_general_dilated or layer.conv_general_dilated_cls:
        return plain(inputs)
    unbound, variables = layer.unbind()
    outputs: Any = unbound.clone(conv_general_dilated=_conv_general_dilated).apply(variables, inputs)
    return outputs
