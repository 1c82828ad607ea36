"""Automatic appliance-aware weighting, or AAW (section 3.3): rare appliances and their ON samples weigh more.

`on_ratio` is ρₖ of Equation 9, the share of the training samples in which appliance k is ON. The bounds `alpha_max` and
`beta_max` may be traced values. No weight has a unit.
"""

import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float, ScalarLike

EPSILON = 1e-8
BASE_EXPONENT = 0.25


def base_weight(on_ratio: Float[Array, "*appliances"], alpha_max: ScalarLike) -> Float[Array, "*appliances"]:
    """Equation 10: αₖ = (ρ_max / ρₖ)^¼, held between 1 and `alpha_max`."""
    alpha = (on_ratio.max() / (on_ratio + EPSILON)) ** BASE_EXPONENT
    return jnp.minimum(jnp.maximum(alpha, 1), alpha_max)


def on_weight(on_ratio: Float[Array, "*appliances"], beta_max: ScalarLike) -> Float[Array, "*appliances"]:
    """Equation 11: βₖ = √((1 - ρₖ) / ρₖ), held between 1 and `beta_max`.

    The upper bound is applied last, so `beta_max=0` switches this weight off.
    """
    beta = jnp.sqrt((1 - on_ratio) / (on_ratio + EPSILON))
    return jnp.minimum(jnp.maximum(beta, 1), beta_max)


def sample_weights(
    on: Bool[Array, "*batch appliances"],
    on_ratio: Float[Array, "... appliances"],
    alpha_max: ScalarLike,
    beta_max: ScalarLike,
) -> Float[Array, "*batch appliances"]:
    """Equation 13: wₖ = αₖ (1 + βₖ sₖ), where sₖ is 1 if the appliance is ON and 0 if not."""
    alpha = jnp.broadcast_to(base_weight(on_ratio, alpha_max), on.shape)
    beta = jnp.broadcast_to(on_weight(on_ratio, beta_max), on.shape)
    return alpha * (1 + beta * on)
