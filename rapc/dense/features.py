"""What the network sees of the aggregate: its steps, and its height above the base load."""

from functools import reduce

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

# These bring each feature to a size of about 1. A logarithmic feature is nearly linear below its knee.
EXCESS_SCALE_W = 1000
EXCESS_KNEE_W = 50
LOG_EXCESS_SCALE = 2
STEP_SCALE_W = 500
STEP_KNEE_W = 20
LOG_STEP_SCALE = 1.5
BASE_LOAD_KNEE_W = 500

# `rolling_min` takes the minimum of this many values in each of its passes.
PASS_SIZE = 4


def delay(x: Float[Array, "batch time *channels"], samples: int) -> Float[Array, "batch time *channels"]:
    """`x[:, t - samples]` at each time t. The first sample stands in for those before it."""
    padded = jnp.concatenate([jnp.repeat(x[:, :1], samples, axis=1), x], axis=1)
    return padded[:, : x.shape[1]]


def rolling_min(x: Float[Array, "batch time"], before: int, after: int) -> Float[Array, "batch time"]:
    """The minimum over [t - before, t + after]. The window's length must be a power of 4.

    Each pass makes the window four times as long, so the work grows with the logarithm of its length.
    """
    length = before + 1 + after
    x = jnp.pad(x, [(0, 0), (before, after)], "edge")
    covered = 1
    while covered < length:
        time = x.shape[1] - (PASS_SIZE - 1) * covered
        shifted = [x[:, shift * covered : shift * covered + time] for shift in range(PASS_SIZE)]
        x = reduce(jnp.minimum, shifted)
        covered *= PASS_SIZE
    if covered != length:
        raise ValueError(f"The window's length must be a power of {PASS_SIZE}, not {length}.")
    return x


def excess(aggregate_w: Float[Array, "batch time"], length: int, causal: bool) -> Float[Array, "batch time"]:
    """The power above the base load, in watts.

    The base load is the highest level that the aggregate holds for `length` samples in a row, which is its
    morphological opening. A causal model cannot look ahead, and takes the minimum of the last `length` samples.
    """
    base_load_w = rolling_min(aggregate_w, before=length - 1, after=0)
    if not causal:
        base_load_w = -rolling_min(-base_load_w, before=0, after=length - 1)
    return aggregate_w - base_load_w


def signed_log(watts: Float[Array, "*shape"], knee_w: int) -> Float[Array, "*shape"]:
    """sign(x) log(1 + |x| / knee)."""
    return jnp.sign(watts) * jnp.log1p(jnp.abs(watts) / knee_w)


def features(
    aggregate_w: Float[Array, "batch time"], excess_w: Float[Array, "batch time"]
) -> Float[Array, "batch time 4"]:
    """The excess and the step from the sample before, with no unit.

    Each comes on a linear scale, which suits a kettle, and on a logarithmic one, which suits a fridge. The channels
    are x / scale and sign(x) log(1 + |x| / knee) / scale, first of the excess and then of the step.
    """
    step_w = aggregate_w - delay(aggregate_w, 1)
    channels = [
        excess_w / EXCESS_SCALE_W,
        signed_log(excess_w, EXCESS_KNEE_W) / LOG_EXCESS_SCALE,
        step_w / STEP_SCALE_W,
        signed_log(step_w, STEP_KNEE_W) / LOG_STEP_SCALE,
    ]
    return jnp.stack(channels, axis=-1)


def base_load_feature(base_load_w: Float[Array, "batch time"]) -> Float[Array, "batch time 1"]:
    """log(1 + base load / knee), with no unit."""
    return signed_log(base_load_w, BASE_LOAD_KNEE_W)[..., None]
