"""RAPC-Net (sections 3.1 and 3.2): a shared encoder, an appliance branch and a residual branch."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from rapc.activations import OUTPUT_ACTIVATIONS, OutputActivation
from rapc.layers import map_windows, safe_max

# The paper gives the layers' sizes only in its figures. These fit its text and the counts of its Table 9.
WINDOW_LENGTH = 599
STEM_FEATURES = 32
STEM_KERNEL_SIZE = 5
RESIDUAL_BLOCKS = ((32, 7), (64, 5), (128, 3))  # The features and the kernel size of each.
DILATED_FEATURES = 128
DILATED_KERNEL_SIZE = 3
DILATIONS = (2, 4)
APPLIANCE_BRANCH_WIDTH = 256
RESIDUAL_BRANCH_WIDTH = 64

Conv = partial(nn.Conv, use_bias=False, kernel_init=nn.initializers.glorot_uniform())
Dense = partial(nn.Dense, kernel_init=nn.initializers.glorot_uniform())
BatchNorm = partial(nn.BatchNorm, momentum=0.9, epsilon=1e-3)


class ConvBlock(nn.Module):
    """Figure 3, before its activation: a same-padded convolution without bias, then BatchNorm."""

    features: int
    kernel_size: int
    stride: int = 1
    dilation: int = 1

    @nn.compact
    def __call__(self, x: Float[Array, "batch time channels"], train: bool) -> Float[Array, "batch new_time features"]:
        x = Conv(self.features, self.kernel_size, self.stride, kernel_dilation=self.dilation, name="conv")(x)
        return BatchNorm(use_running_average=not train, dtype=x.dtype, name="norm")(x)


class ResidualBlock(nn.Module):
    """Figure 2: two convolutions beside a 1×1 shortcut. The block halves the length."""

    features: int
    kernel_size: int

    @nn.compact
    def __call__(self, x: Float[Array, "batch time channels"], train: bool) -> Float[Array, "batch half_time features"]:
        y = ConvBlock(self.features, self.kernel_size, stride=2, name="first")(x, train)
        y = nn.relu(y)
        y = ConvBlock(self.features, self.kernel_size, name="second")(y, train)
        shortcut = ConvBlock(self.features, kernel_size=1, stride=2, name="shortcut")(x, train)
        return nn.relu(y + shortcut)


class Branch(nn.Module):
    """Equation 8: activation(W₂ ReLU(W₁ h)), where the activation is never negative."""

    width: int
    outputs: int
    output_activation: OutputActivation

    @nn.compact
    def __call__(self, h: Float[Array, "batch features"]) -> Float[Array, "batch outputs"]:
        h = nn.relu(Dense(self.width, name="hidden")(h))
        h = Dense(self.outputs, name="out")(h)
        return OUTPUT_ACTIVATIONS[self.output_activation](h)


class RapcNet(nn.Module):
    """From a standardised window of the aggregate to the power at its centre.

    Each output is in standard deviations of its own target. The task's `rescale` turns them into watts.
    """

    appliances: int
    residual: bool = True
    """Whether the network has the residual branch, which predicts all load that is not a target appliance's."""
    length: int = WINDOW_LENGTH
    output_activation: OutputActivation = "straight-through"

    @nn.compact
    def __call__(self, window: Float[Array, "batch time"], train: bool) -> dict[str, Float[Array, "batch 1 ..."]]:
        """Returns `appliances` [batch, 1, appliances] and, with the residual branch, `residual` [batch, 1]."""
        if window.shape[1:] != (self.length,):
            raise ValueError(
                f"This RapcNet takes windows of shape [batch, {self.length}], not {list(window.shape)}. "
                'Give it another `length`, or apply method="predict_recording" to longer rows.'
            )

        x = ConvBlock(STEM_FEATURES, STEM_KERNEL_SIZE, stride=2, name="stem")(window[..., None], train)
        x = nn.relu(x)
        for number, (features, kernel_size) in enumerate(RESIDUAL_BLOCKS, 1):
            x = ResidualBlock(features, kernel_size, name=f"block{number}")(x, train)
        for number, dilation in enumerate(DILATIONS, 1):
            x = ConvBlock(DILATED_FEATURES, DILATED_KERNEL_SIZE, dilation=dilation, name=f"dilated{number}")(x, train)
            x = nn.relu(x)

        # Equation 7: global average pooling and global max pooling, joined.
        h = jnp.concatenate([x.mean(axis=1), safe_max(x, 1)], axis=-1)

        appliances = Branch(APPLIANCE_BRANCH_WIDTH, self.appliances, self.output_activation, name="appliance_branch")(h)
        outputs = {"appliances": appliances[:, None]}
        if self.residual:
            outputs["residual"] = Branch(RESIDUAL_BRANCH_WIDTH, 1, self.output_activation, name="residual_branch")(h)
        return outputs

    def predict_recording(self, recording: Float[Array, "batch time"]) -> dict[str, Float[Array, "batch windows ..."]]:
        """The outputs for every window of each standardised recording. There are `time - length + 1` windows.

        They equal those of each window alone, for a third of the work, because neighbouring windows share most of
        their convolutions.
        """
        if recording.ndim != 2 or recording.shape[1] < self.length:
            raise ValueError(f"Recordings have the shape [batch, {self.length} or more], not {list(recording.shape)}.")
        network, variables = self.unbind()
        predict_windows = partial(network.apply, variables, train=False)
        outputs = jax.vmap(lambda row: map_windows(predict_windows, row, self.length))(recording)
        return {name: values.squeeze(axis=2) for name, values in outputs.items()}
