"""Choices for section 3.2's "non-negative output activations", which the paper does not name."""

from collections.abc import Callable
from typing import Literal

import jax.numpy as jnp
from jax import Array, lax, nn
from jaxtyping import Float

OutputActivation = Literal["softplus", "abs", "straight-through"]


def straight_through_relu(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """max(x, 0) with the gradient of x itself, so that an output at 0 can still be raised."""
    return lax.stop_gradient(nn.relu(x)) + (x - lax.stop_gradient(x))


OUTPUT_ACTIVATIONS: dict[OutputActivation, Callable[[Array], Array]] = {
    "softplus": nn.softplus,
    "abs": jnp.abs,
    "straight-through": straight_through_relu,
}
