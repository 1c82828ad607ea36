"""The plain stack of convolutions that several baselines start from."""

from typing import NamedTuple

import flax.linen as nn
from jax import Array
from jaxtyping import Float

from rapc.layers.pooling import max_pool


class ConvLayer(NamedTuple):
    """The sizes of one convolution, and of the max pool after it."""

    features: int
    kernel_size: int
    stride: int = 1
    pool_size: int = 1


# The convolutions of the sequence-to-point network (Zhang et al., AAAI 2018).
SEQ2POINT = (ConvLayer(30, 10), ConvLayer(30, 8), ConvLayer(40, 6), ConvLayer(50, 5), ConvLayer(50, 5))


class ConvStack(nn.Module):
    """Same-padded convolutions, each followed by a ReLU and any max pool."""

    layers: tuple[ConvLayer, ...]

    @nn.compact
    def __call__(self, x: Float[Array, "batch time channels"]) -> Float[Array, "batch pooled_time features"]:
        kernel_init = nn.initializers.glorot_uniform()
        for number, layer in enumerate(self.layers, 1):
            conv = nn.Conv(
                layer.features, layer.kernel_size, layer.stride, kernel_init=kernel_init, name=f"conv{number}"
            )
            x = nn.relu(conv(x))
            if layer.pool_size > 1:
                x = max_pool(x, layer.pool_size)
        return x
