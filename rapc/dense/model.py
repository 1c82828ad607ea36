"""A one-dimensional U-Net, with a causal form."""

import math
from functools import partial

import flax.linen as nn
import jax.numpy as jnp
from jax import Array, lax

from rapc.dense.features import earlier, excess, features
from rapc.layers import conv, dropout

FINE_DILATIONS = (1,)
MIDDLE_DILATIONS = (1, 2)
COARSE_DILATIONS = (1, 2, 4, 8)
_BASE_STEPS = 16
_MAX_INPUT_W = 1e5


class Mix(nn.Module):
    """A convolution whose initial output has `gain` times its input's variance."""

    features: int
    gain: float = 1.0
    taps: int = 1
    dilation: int = 1
    causal: bool = False

    @nn.compact
    def __call__(self, x: Array) -> Array:
        initial = nn.initializers.variance_scaling(self.gain, "fan_in", "normal")
        kernel = self.param("kernel", initial, (self.taps, x.shape[-1], self.features))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        x = x.astype(kernel.dtype)
        lag = self.causal * self.dilation * (self.taps // 2)
        return (
            conv(jnp.pad(x, [(0, 0), (lag, 0), (0, 0)]), kernel, 1, self.dilation)[:, : x.shape[1]] + bias[None, None]
        )


def _normalised(x: Array) -> Array:
    """Each time step alone, so that no output depends on where a chunk ends. The statistic is in float32."""
    wide = x.astype(jnp.float32)
    mean_square = (wide * wide).mean(axis=-1, keepdims=True)
    return (wide * lax.rsqrt(mean_square + 1e-3)).astype(x.dtype)


class Stage(nn.Module):
    """Residual blocks. The finest level has the most samples, so its blocks are `light`: one convolution each."""

    dilations: tuple[int, ...]
    causal: bool
    light: bool = False
    rate: float = 0

    @nn.compact
    def __call__(self, x: Array) -> Array:
        for number, dilation in enumerate(self.dilations, 1):
            spread = Mix(x.shape[-1], 2.0, 3, dilation, self.causal, name=f"spread{number}")
            if self.light:
                x += nn.relu(spread(x))
            else:
                key = self.make_rng("dropout") if self.rate else None
                hidden = dropout(nn.relu(spread(_normalised(x))), self.rate, key)
                x += Mix(x.shape[-1], 0.2, name=f"mix{number}")(hidden)
        return x


def _fold(x: Array, stride: int) -> Array:
    return x.reshape(len(x), -1, stride * x.shape[2])


def _unfold(x: Array, stride: int) -> Array:
    return x.reshape(len(x), stride * x.shape[1], -1)


class DenseNet(nn.Module):
    """The aggregate in watts, [batch, time], to each appliance's `state`, a logit, and its `level_w` if it runs.

    Both are [batch, time, appliances]. Each level folds `strides` steps of the one before into one. With a
    `look_ahead`, no output depends on a sample more than that many later; it is at least `strides[0] - 1`.
    """

    appliances: int
    strides: tuple[int, ...] = (4, 4, 4)
    width: int = 48
    look_ahead: int | None = None
    dropout: float = 0.1

    @property
    def grain(self) -> int:
        """Moving the input by this many samples moves the output alike."""
        return math.prod(self.strides)

    @property
    def base_samples(self) -> int:
        return _BASE_STEPS * self.grain

    @property
    def reach(self) -> tuple[int, int]:
        """How many samples before and after it an output depends on, at most. The first is whole grains."""
        steps = [math.prod(self.strides[: level + 1]) for level in range(len(self.strides))]
        taps = 2 * sum(FINE_DILATIONS) * steps[0] + (1 + sum(MIDDLE_DILATIONS)) * sum(steps[1:-1])
        taps += sum(COARSE_DILATIONS) * self.grain + self.grain
        before = self.base_samples + (taps if self.look_ahead is None else 2 * taps + self.look_ahead)
        before += -before % self.grain
        return before, before if self.look_ahead is None else self.look_ahead

    @nn.compact
    def __call__(self, aggregate_w: Array, train: bool) -> dict[str, Array]:
        length, first, causal = aggregate_w.shape[1], self.strides[0], self.look_ahead is not None
        # A causal network answers late. Folding the first level already shows it `first - 1` later samples.
        delay = 0 if self.look_ahead is None else self.look_ahead - (first - 1)
        padding = delay + -(length + delay) % self.grain
        aggregate_w = jnp.pad(jnp.clip(aggregate_w, 0, _MAX_INPUT_W), [(0, 0), (0, padding)], "edge")
        excess_w = excess(aggregate_w, self.base_samples, causal)
        x = features(aggregate_w, excess_w)
        x = jnp.concatenate([x, earlier(x, delay)], axis=-1) if delay else x

        stage, skips = partial(Stage, causal=causal), []
        x = nn.relu(Mix(self.width, 2.0, name="embed")(_fold(x, first)))
        for level, stride in enumerate(self.strides[1:]):
            skips.append(stage(FINE_DILATIONS, light=not level, name=f"down{level}")(x))
            x = Mix(2 * self.width, name=f"fold{level}")(_fold(skips[-1], stride))
        x = stage(COARSE_DILATIONS, rate=self.dropout * train, name="coarse")(x)
        for level, stride in reversed(list(enumerate(self.strides[1:]))):
            x = _unfold(Mix(stride * skips[level].shape[2], 0.5, name=f"unfold{level}")(_normalised(x)), stride)
            # A coarse step is known only once its last fine step is.
            x = skips[level] + earlier(x, (stride - 1) * causal)
            x = stage(MIDDLE_DILATIONS if level else FINE_DILATIONS, light=not level, name=f"up{level}")(x)

        state, log_level = (
            Mix(first * self.appliances, 0.02, name=name)(x).astype(jnp.float32) for name in ("state", "level")
        )
        level_w = 300 * jnp.exp(jnp.minimum(log_level, 5))
        outputs = {"state": state - 2, "level_w": level_w}
        return {name: _unfold(values, first)[:, delay : delay + length] for name, values in outputs.items()}
