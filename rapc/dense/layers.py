"""The parts of RAPC-Dense's U-Net."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float, ScalarLike

from rapc.layers import Dropout

KERNEL_SIZE = 3
NORM_EPSILON = 1e-3
# A layer's gain is the variance of its first outputs over that of its inputs.
RELU_GAIN = 2.0
RESIDUAL_GAIN = 0.2


def conv1d(
    features: int, name: str, gain: float = 1.0, kernel_size: int = 1, dilation: int = 1, causal: bool = False
) -> nn.Conv:
    """A convolution that keeps the length. By default it is pointwise, and only mixes the channels."""
    kernel_init = nn.initializers.variance_scaling(gain, "fan_in", "normal")
    padding = "CAUSAL" if causal else "SAME"
    return nn.Conv(features, kernel_size, padding=padding, kernel_dilation=dilation, kernel_init=kernel_init, name=name)


def rms_norm(x: Float[Array, "batch time channels"]) -> Float[Array, "batch time channels"]:
    """x / √mean(x²) over the channels, computed in float32.

    Each time step is normalised alone, so that no output depends on where a recording is cut into windows.
    """
    x_float32 = x.astype(jnp.float32)
    mean_square = jnp.square(x_float32).mean(axis=-1, keepdims=True)
    return (x_float32 * lax.rsqrt(mean_square + NORM_EPSILON)).astype(x.dtype)


def fold(x: Float[Array, "batch time channels"], stride: int) -> Float[Array, "batch fewer_steps more_channels"]:
    """Make one time step of every `stride`, with all of their channels."""
    batch, time, channels = x.shape
    return x.reshape(batch, time // stride, stride * channels)


def unfold(x: Float[Array, "batch time channels"], stride: int) -> Float[Array, "batch more_steps fewer_channels"]:
    """The inverse of `fold`."""
    batch, time, channels = x.shape
    return x.reshape(batch, time * stride, channels // stride)


class Stage(nn.Module):
    """One residual block for each dilation: RMSNorm, a convolution, ReLU, any dropout and a pointwise convolution."""

    dilations: tuple[int, ...]
    causal: bool
    light: bool = False
    """A light block is only its convolution and ReLU. The finest level has the most time steps, and takes these."""
    dropout_rate: ScalarLike | None = None

    @nn.compact
    def __call__(self, x: Float[Array, "batch time channels"], train: bool) -> Float[Array, "batch time channels"]:
        channels = x.shape[-1]
        for number, dilation in enumerate(self.dilations, 1):
            conv = conv1d(channels, f"spread{number}", RELU_GAIN, KERNEL_SIZE, dilation, self.causal)
            if self.light:
                x = x + nn.relu(conv(x))
                continue
            hidden = nn.relu(conv(rms_norm(x)))
            if self.dropout_rate is not None:
                hidden = Dropout(self.dropout_rate)(hidden, train)
            x = x + conv1d(channels, f"mix{number}", RESIDUAL_GAIN)(hidden)
        return x
