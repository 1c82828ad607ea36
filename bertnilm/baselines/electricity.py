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
        """Returns the `window`, the `generated` one, each sample's `replaced_logit`, and whether it `is_masked`."""
        key = self.make_rng("dropout") if train else jax.random.key(VALIDATION_SEED)
        masked, is_masked = masking.mask(window, key, self.mask_share)
        generated = self.generator(masked, train)["appliances"]
        partly_generated = jnp.where(is_masked, lax.stop_gradient(generated[..., 0]), window)
        replaced_logit = self.discriminator(partly_generated, train)["appliances"]
        return {
            "window": window[..., None],
            "generated": generated,
            "replaced_logit": replaced_logit,
            "is_masked": is_masked[..., None],
        }
