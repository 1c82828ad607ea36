"""RAPC-Net (sections 3.1 and 3.2): a shared encoder, an appliance branch and a residual branch."""

from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from rapc.activations import OUTPUT_ACTIVATIONS, OutputActivation
from rapc.layers import BatchNorm, Conv, Sliding, peak

Dense = partial(nn.Dense, kernel_init=nn.initializers.glorot_uniform())
Activations = Any
"""[batch, time, channels], as an array or a `Sliding`."""
relu = partial(jax.tree.map, nn.relu)


class ConvBlock(nn.Module):
    """Figure 3, before its activation: a convolution without bias, then BatchNorm."""

    features: int
    taps: int
    stride: int = 1
    dilation: int = 1

    @nn.compact
    def __call__(self, x: Activations, train: bool) -> Activations:
        x = Conv(self.features, self.taps, self.stride, self.dilation, use_bias=False, name="conv")(x)
        return jax.tree.map(partial(BatchNorm(name="norm"), train=train), x)


class ResidualBlock(nn.Module):
    """Figure 2. Halves the length."""

    features: int
    taps: int

    @nn.compact
    def __call__(self, x: Activations, train: bool) -> Activations:
        y = relu(ConvBlock(self.features, self.taps, stride=2, name="first")(x, train))
        y = ConvBlock(self.features, self.taps, name="second")(y, train)
        return relu(y + ConvBlock(self.features, 1, stride=2, name="shortcut")(x, train))


class Branch(nn.Module):
    """Equation 8: outputs that are never negative."""

    hidden: int
    outputs: int
    activation: OutputActivation

    @nn.compact
    def __call__(self, h: Array) -> Array:
        h = nn.relu(Dense(self.hidden, name="hidden")(h))
        h = Dense(self.outputs, name="out")(h)
        return OUTPUT_ACTIVATIONS[self.activation](h)


class RapcNet(nn.Module):
    """Standardised windows [batch, time] to the power at their centres, in standard deviations.

    Returns `appliances` [batch, 1, appliances] and, with the residual branch, `residual` [batch, 1]. One row that is
    longer than `length` stands for all of its windows, which then share their convolutions and lie along axis 1.
    """

    appliances: int
    residual: bool = True
    length: int = 0
    output_activation: OutputActivation = "straight-through"

    @nn.compact
    def __call__(self, window: Array, train: bool) -> dict[str, Array]:
        sliding = window.shape[1] > (self.length or window.shape[1])
        x: Activations = Sliding.over(window[..., None], self.length) if sliding else window[..., None]
        x = relu(ConvBlock(32, 5, stride=2, name="stem")(x, train))
        for number, (features, taps) in enumerate([(32, 7), (64, 5), (128, 3)], 1):
            x = ResidualBlock(features, taps, name=f"block{number}")(x, train)
        for number, dilation in enumerate([2, 4], 1):
            x = relu(ConvBlock(128, 3, dilation=dilation, name=f"dilated{number}")(x, train))
        x = x.positions(0, x.length) if sliding else x
        h = jnp.concatenate([x.mean(axis=1), peak(x, 1)], axis=-1)  # Equation 7
        appliances = Branch(256, self.appliances, self.output_activation, name="appliance_branch")(h)
        outputs = {"appliances": appliances[:, None]}
        if self.residual:
            outputs["residual"] = Branch(64, 1, self.output_activation, name="residual_branch")(h)
        return {name: values.swapaxes(0, 1) for name, values in outputs.items()} if sliding else outputs
