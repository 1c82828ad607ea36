"""ELECTRIcity's pre-training, which needs no labels: one network fills masked samples, and another finds them."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float, ScalarLike, Shaped

from bertnilm import masking

# Validation always masks the same positions, so that its loss can be compared between epochs.
VALIDATION_SEED = 0


class GeneratorDiscriminator(nn.Module):
    """The two networks of the pre-training. Each maps a standardised window to one output for each sample."""

    generator: nn.Module
    discriminator: nn.Module
    mask_share: ScalarLike

    def __call__(self, window: Float[Array, "batch time"], train: bool) -> dict[str, Shaped[Array, "batch time 1"]]:
        """Returns the `window`, its `restored` form, the logit that each sample was `filled`, and the `chosen` ones."""
        key = self.make_rng("dropout") if train else jax.random.key(VALIDATION_SEED)
        masked, chosen = masking.mask(window, key, self.mask_share)
        restored = self.generator(masked, train)["appliances"]
        mended = jnp.where(chosen, lax.stop_gradient(restored[..., 0]), window)
        filled = self.discriminator(mended, train)["appliances"]
        return {"window": window[..., None], "restored": restored, "filled": filled, "chosen": chosen[..., None]}
