"""Dropout with a rate that can be swept."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, ScalarLike


class Dropout(nn.Module):
    """In training, sets a share `rate` of its input to 0 and divides the rest by `1 - rate`.

    Flax's own layer branches on its rate in Python. This one does not, so the rate may be a traced value.
    """

    rate: ScalarLike

    def __call__(self, x: Float[Array, "*shape"], train: bool) -> Float[Array, "*shape"]:
        if not train:
            return x
        keep_share = 1 - jnp.asarray(self.rate)
        keep = jax.random.bernoulli(self.make_rng("dropout"), keep_share, x.shape)
        return jnp.where(keep, x / keep_share, 0).astype(x.dtype)
