"""What the network sees of the aggregate: its steps, and its height above the base load."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax


def earlier(x: Array, samples: int) -> Array:
    """`x[:, t - samples]`, where the first or last sample stands in for those past the edge."""
    if samples > 0:
        return jnp.concatenate([jnp.repeat(x[:, :1], samples, axis=1), x], axis=1)[:, : x.shape[1]]
    return jnp.concatenate([x[:, -samples:], jnp.repeat(x[:, -1:], -samples, axis=1)], axis=1)[:, : x.shape[1]]


def _rolling(x: Array, combine: Callable[[Array, Array], Array], width: int, direction: int) -> Array:
    """Over `width` samples, a power of 4, in as many passes as the exponent."""
    step = direction
    while abs(step) < width:
        x = combine(combine(x, earlier(x, step)), combine(earlier(x, 2 * step), earlier(x, 3 * step)))
        # XLA would fuse the passes, and read every sample of the window after all.
        x, step = lax.optimization_barrier(x), 4 * step
    return x


def excess(aggregate_w: Array, width: int, causal: bool) -> Array:
    """Power above the base load: the highest level held for `width` samples or, if causal, the last ones' lowest."""
    lowest = _rolling(aggregate_w, jnp.minimum, width, 1)
    return aggregate_w - (lowest if causal else _rolling(lowest, jnp.maximum, width, -1))


def _squashed(watts: Array, knee_w: float) -> Array:
    return jnp.sign(watts) * jnp.log1p(jnp.abs(watts) / knee_w)


def features(aggregate_w: Array, excess_w: Array) -> Array:
    """[batch, time, 4]. Each signal comes linear, for a kettle, and squashed, for a fridge."""
    step_w = aggregate_w - earlier(aggregate_w, 1)
    return jnp.stack([excess_w / 1000, _squashed(excess_w, 50) / 2, step_w / 500, _squashed(step_w, 20) / 1.5], axis=-1)
