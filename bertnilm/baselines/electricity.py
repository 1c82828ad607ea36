"""ELECTRIcity's pre-training, without labels: one network fills masked samples and the other finds them."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from bertnilm import masking


class Pretraining(nn.Module):
    """Returns, each [batch, time, 1]: the `window`, its `restored` form, the logit that a sample was
    `filled`, and which samples were `chosen`. Validation always masks with the same key."""

    generator: nn.Module
    discriminator: nn.Module
    mask_share: ArrayLike

    def __call__(self, window: Array, train: bool) -> dict[str, Array]:
        key = self.make_rng("dropout") if train else jax.random.key(0)
        masked, chosen = masking.mask(window, key, self.mask_share)
        restored = self.generator(masked, train)["appliances"]
        mended = jnp.where(chosen, jax.lax.stop_gradient(restored[..., 0]), window)
        filled = self.discriminator(mended, train)["appliances"]
        return {
            "window": window[..., None],
            "restored": restored,
            "filled": filled,
            "chosen": chosen[..., None],
        }
