"""RAPC-Dense's network: a one-dimensional U-Net, which also has a causal form."""

import math

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jax.typing import DTypeLike
from jaxtyping import Float, ScalarLike

from rapc.dense.features import base_load_feature, delay, excess, features
from rapc.dense.layers import RELU_GAIN, Stage, conv1d, fold, rms_norm, unfold

# The dilations of the blocks at the finest level and on the way down, on the way up, and at the coarsest level.
FINE_DILATIONS = (1,)
MIDDLE_DILATIONS = (1, 2)
COARSE_DILATIONS = (1, 2, 4, 8)
# The base load is taken over this many time steps of the coarsest level.
BASE_LOAD_STEPS = 16
MAX_INPUT_W = 1e5
# The layers that give each appliance's outputs. A network of one level has only the first two.
HEADS = ("state", "level", "high", "gate")

UNFOLD_GAIN = 0.5
HEAD_GAIN = 0.02
# An untrained network gives about this logit and this level.
INITIAL_LOGIT = -2
INITIAL_LEVEL_W = 300
MAX_LOG_LEVEL = 5
# The high level can take a little more than the whole excess, so that taking all of it needs no infinite logit.
MAX_EXCESS_SHARE = 1.1


class DenseNet(nn.Module):
    """From the aggregate in watts to each appliance's `state` and `level_w`, at every sample.

    The state is the logit that the appliance runs, and the level is its power in watts if it does.

    With `two_levels`, a running appliance is either low, as when only its motor turns, or high, as when it heats. The
    network then also gives the logit `high`, and the levels `low_w` and `high_w`, of which `level_w` is the likelier.
    """

    appliances: int
    strides: tuple[int, ...] = (4, 4, 4)
    """How many time steps of the level before each level folds into one."""
    width: int = 48
    """The channels of the finest level. The others have twice as many."""
    look_ahead: int | None = None
    """If given, no output depends on a sample more than this many later. It is at least `strides[0] - 1`."""
    dropout: ScalarLike = 0.1
    dtype: DTypeLike = jnp.float32
    """Of the activations. The features are computed in float32, because they are differences of large values."""
    sees_base_load: bool = True
    """Whether the base load is an input. A load that runs for many hours shows in nothing else."""
    two_levels: bool = True

    @property
    def causal(self) -> bool:
        return self.look_ahead is not None

    @property
    def total_stride(self) -> int:
        """The samples in one step of the coarsest level. Shifting the input by that many shifts the output alike."""
        return math.prod(self.strides)

    @property
    def base_load_samples(self) -> int:
        return BASE_LOAD_STEPS * self.total_stride

    @property
    def receptive_field(self) -> tuple[int, int]:
        """At most how many samples before and after it an output depends on. The first is a multiple of the stride."""
        # The samples in one time step of each level.
        finest, *middle, coarsest = (math.prod(self.strides[: level + 1]) for level in range(len(self.strides)))
        # A convolution of size 3 sees one dilated time step to either side.
        finest_blocks = 2 * sum(FINE_DILATIONS) * finest
        middle_blocks = (sum(FINE_DILATIONS) + sum(MIDDLE_DILATIONS)) * sum(middle)
        coarsest_blocks = sum(COARSE_DILATIONS) * coarsest
        folds = coarsest
        one_side = finest_blocks + middle_blocks + coarsest_blocks + folds

        # A causal convolution has both of its sides in the past.
        before = one_side if self.look_ahead is None else 2 * one_side + self.look_ahead
        before += self.base_load_samples
        before += -before % self.total_stride
        after = before if self.look_ahead is None else self.look_ahead
        return before, after

    @nn.compact
    def __call__(
        self, aggregate_w: Float[Array, "batch time"], train: bool
    ) -> dict[str, Float[Array, "batch time appliances"]]:
        time, first_stride = aggregate_w.shape[1], self.strides[0]
        # A causal network looks ahead by answering late. The first fold already shows it `first_stride - 1` samples.
        lag = 0 if self.look_ahead is None else self.look_ahead - (first_stride - 1)
        padding = lag + -(time + lag) % self.total_stride
        aggregate_w = jnp.clip(aggregate_w, 0, MAX_INPUT_W)
        aggregate_w = jnp.pad(aggregate_w, [(0, 0), (0, padding)], "edge")

        excess_w = excess(aggregate_w, self.base_load_samples, self.causal)
        x = features(aggregate_w, excess_w)
        if self.sees_base_load:
            x = jnp.concatenate([x, base_load_feature(aggregate_w - excess_w)], axis=-1)
        if lag:
            x = jnp.concatenate([x, delay(x, lag)], axis=-1)
        x = fold(x.astype(self.dtype), first_stride)
        x = nn.relu(conv1d(self.width, "embed", RELU_GAIN)(x))

        x = self._u_net(x, train)

        def head(name: str) -> Array:
            folded = conv1d(first_stride * self.appliances, name, HEAD_GAIN)(x)
            return unfold(folded.astype(jnp.float32), first_stride)[:, lag : lag + time]

        state = head("state") + INITIAL_LOGIT
        level_w = INITIAL_LEVEL_W * jnp.exp(jnp.minimum(head("level"), MAX_LOG_LEVEL))
        if not self.two_levels:
            return {"state": state, "level_w": level_w}

        # A heater is most of the excess while it runs, so its level is read off the aggregate, edges and all.
        high = head("high")
        high_w = level_w + MAX_EXCESS_SHARE * nn.sigmoid(head("gate")) * excess_w[:, :time, None]
        likelier_w = jnp.where(high > 0, high_w, level_w)
        return {"state": state, "level_w": likelier_w, "high": high, "low_w": level_w, "high_w": high_w}

    def _u_net(self, x: Float[Array, "batch steps width"], train: bool) -> Float[Array, "batch steps width"]:
        """Down to the coarsest level and up again, with a skip connection at each level between."""
        levels = list(enumerate(self.strides[1:]))
        skips = []
        for level, stride in levels:
            x = Stage(FINE_DILATIONS, self.causal, light=level == 0, name=f"down{level}")(x, train)
            skips.append(x)
            x = conv1d(2 * self.width, f"fold{level}")(fold(x, stride))

        x = Stage(COARSE_DILATIONS, self.causal, dropout_rate=self.dropout, name="coarse")(x, train)

        for level, stride in reversed(levels):
            skip = skips[level]
            x = conv1d(stride * skip.shape[-1], f"unfold{level}", UNFOLD_GAIN)(rms_norm(x))
            x = unfold(x, stride)
            if self.causal:
                # A coarse time step is known only once the last of its fine steps is.
                x = delay(x, stride - 1)
            dilations = FINE_DILATIONS if level == 0 else MIDDLE_DILATIONS
            x = Stage(dilations, self.causal, light=level == 0, name=f"up{level}")(skip + x, train)
        return x
