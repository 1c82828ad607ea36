"""BatchNorm with a hand-written gradient, which passes over the activations fewer times than JAX's own."""

from collections.abc import Callable
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float

Activations = Float[Array, "batch time channels"]
PerChannel = Float[Array, "1 1 channels"]


def _sum(x: Activations) -> PerChannel:
    return x.sum(axis=(0, 1), keepdims=True)


@partial(jax.custom_vjp, nondiff_argnums=(3,))
def normalise(
    x: Activations, scale: PerChannel, bias: PerChannel, epsilon: float
) -> tuple[Activations, PerChannel, PerChannel]:
    """scale (x - mean) / √(variance + ε) + bias, and the batch's mean and variance, which have no gradient."""
    count = x.shape[0] * x.shape[1]
    mean = _sum(x) / count
    variance = jnp.maximum(_sum(x * x) / count - mean * mean, 0)
    gain = scale * lax.rsqrt(variance + epsilon)
    return x * gain + (bias - mean * gain), mean, variance


def _normalise_forward(x: Activations, scale: PerChannel, bias: PerChannel, epsilon: float) -> tuple[Any, Any]:
    normalised, mean, variance = normalise(x, scale, bias, epsilon)
    return (normalised, mean, variance), (x, scale, mean, variance)


def _normalise_backward(epsilon: float, residuals: Any, grads: Any) -> tuple[Activations, PerChannel, PerChannel]:
    """Two sums over the activations, and one more pass for the input's gradient."""
    x, scale, mean, variance = residuals
    output_grad, _, _ = grads
    count = x.shape[0] * x.shape[1]
    inverse_deviation = lax.rsqrt(variance + epsilon)
    bias_grad = _sum(output_grad)
    scale_grad = (_sum(output_grad * x) - bias_grad * mean) * inverse_deviation

    gain = scale * inverse_deviation
    slope = gain * inverse_deviation * scale_grad / count
    offset = mean * slope - gain * bias_grad / count
    return output_grad * gain - x * slope + offset, scale_grad, bias_grad


normalise.defvjp(_normalise_forward, _normalise_backward)


def batch_norm_with_fast_gradients(
    layer: nn.BatchNorm, plain: Callable[..., Array], x: Array, *args: Any, **kwargs: Any
) -> Array:
    """An ordinary `nn.BatchNorm` over batch and time, in training. Any other use stays as it is."""
    is_training = layer.use_running_average is False and not args and not kwargs
    is_ordinary = layer.axis == -1 and layer.use_scale and layer.use_bias and layer.axis_name is None
    has_usual_input = x.ndim == 3 and x.dtype in (jnp.float32, jnp.bfloat16)
    if not (is_training and is_ordinary and layer.use_fast_variance and has_usual_input):
        return plain(x, *args, **kwargs)

    params = nn.meta.unbox(layer.variables["params"])
    scale, bias = params["scale"], params["bias"]
    dtype = layer.dtype or jnp.result_type(x, scale)
    x, scale, bias = (values.astype(jnp.float32) for values in (x, scale, bias))
    normalised, mean, variance = normalise(x, scale[None, None], bias[None, None], layer.epsilon)
    for name, measured in [("mean", mean), ("var", variance)]:
        running = layer.variables["batch_stats"][name]
        layer.put_variable("batch_stats", name, layer.momentum * running + (1 - layer.momentum) * measured[0, 0])
    return normalised.astype(dtype)
