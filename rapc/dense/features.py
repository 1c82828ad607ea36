"""What the network sees of the aggregate: its steps, and its height above the base load."""

import jax.numpy as jnp
from jax import Array, lax


def earlier(x: Array, samples: int) -> Array:
    """`x[:, t - samples]`, where the first sample stands in for those before it."""
    return jnp.concatenate([jnp.repeat(x[:, :1], samples, axis=1), x], axis=1)[:, : x.shape[1]]


def _lowest(x: Array, padding: tuple[int, int]) -> Array:
    """Of each sample and that many before and after it: a power of 4 in all, in as many passes as the exponent."""
    x, step = jnp.pad(x, [(0, 0), padding], "edge"), 1
    while step <= sum(padding):
        x, step = lax.reduce_window(x, jnp.inf, lax.min, (1, 4), (1, 1), "VALID", window_dilation=(1, step)), 4 * step
    return x


def excess(aggregate_w: Array, width: int, causal: bool) -> Array:
    """Power above the base load: the highest level held for `width` samples or, if causal, the last ones' lowest."""
    lowest = _lowest(aggregate_w, (width - 1, 0))
    return aggregate_w - (lowest if causal else -_lowest(-lowest, (0, width - 1)))


def _squashed(watts: Array, knee_w: float) -> Array:
    return jnp.sign(watts) * jnp.log1p(jnp.abs(watts) / knee_w)


def features(aggregate_w: Array, excess_w: Array) -> Array:
    """[batch, time, 4]. Each signal comes linear, for a kettle, and squashed, for a fridge."""
    step_w = aggregate_w - earlier(aggregate_w, 1)
    return jnp.stack([excess_w / 1000, _squashed(excess_w, 50) / 2, step_w / 500, _squashed(step_w, 20) / 1.5], axis=-1)
