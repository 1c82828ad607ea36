"""Readings of section 3.2's "non-negative output activations", which the paper does not name."""

from collections.abc import Callable
from typing import Literal

import jax.numpy as jnp
from jax import Array, lax, nn

OutputActivation = Literal["softplus", "abs", "straight-through"]


def straight_through_relu(x: Array) -> Array:
    """A ReLU that passes its gradient on as the identity does, so a negative input can still be raised."""
    return lax.stop_gradient(nn.relu(x)) + (x - lax.stop_gradient(x))


OUTPUT_ACTIVATIONS: dict[OutputActivation, Callable[[Array], Array]] = {
    "softplus": nn.softplus,
    "abs": jnp.abs,
    "straight-through": straight_through_relu,
}
