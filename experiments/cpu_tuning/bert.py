"""Faster forms of GRU+BERT's recurrent layer, transformer and decoder."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float, PRNGKeyArray

from bertnilm.layers import DECONV_KERNEL_SIZE, Decoder
from bertnilm.model import BertNet
from bertnilm.recurrent import RecurrentPass
from experiments.cpu_tuning.products import product

Rngs = dict[str, Array]


def remat_recurrent_pass(layer: RecurrentPass, plain: Callable[..., Array], x: Array) -> Array:
    """The same pass, with its gates computed again in the backward pass and not stored."""
    if layer.remat:
        return plain(x)
    unbound, variables = layer.unbind()
    hidden: Any = unbound.clone(remat=True).apply(variables, x)
    return hidden


def micro_batch_count(batch: int, size: int) -> int:
    """The number of equal micro-batches of at most `size` windows. A size of 0 takes the batch whole."""
    return batch // math.gcd(batch, size)


def in_micro_batches(
    function: Callable[[Array, Rngs], Array], x: Float[Array, "batch ..."], size: int, key: PRNGKeyArray | None = None
) -> Float[Array, "batch ..."]:
    """`function(x, rngs)` on a few windows at a time, so that its work stays in the processor's cache.

    Only the matrix products are kept for the backward pass. The loss still sees the outputs of the whole batch, so the
    gradient is the whole batch's.
    """
    count = micro_batch_count(len(x), size)
    micro_batches = x.reshape(count, -1, *x.shape[1:])
    rngs = {} if key is None else {"dropout": jax.random.split(key, count)}
    remat_function = jax.checkpoint(function, prevent_cse=False, policy=jax.checkpoint_policies.dots_saveable)
    outputs = lax.map(lambda pair: remat_function(*pair), (micro_batches, rngs))
    return outputs.reshape(len(x), *outputs.shape[2:])


def transformer_in_micro_batches(
    size: int, network: BertNet, plain: Callable[..., Array], x: Float[Array, "batch time width"], train: bool
) -> Float[Array, "batch time width"]:
    """`BertNet.transformer`, on `size` windows at a time."""
    if micro_batch_count(len(x), size) == 1:
        return plain(x, train)
    unbound, variables = network.unbind()

    def transform(windows: Array, rngs: Rngs) -> Any:
        return unbound.apply(variables, windows, train, rngs=rngs, method="transformer")

    return in_micro_batches(transform, x, size, network.make_rng("dropout") if train else None)


def folded_decoder(
    size: int, layer: Decoder, plain: Callable[..., Array], x: Float[Array, "batch time channels"]
) -> Float[Array, "batch 2*time outputs"]:
    """The decoder, on `size` windows at a time and with two of its kernels multiplied beforehand.

    Nothing non-linear lies between the transposed convolution and the first dense layer, so this is the same function
    for 40% of the work. With the multiplied kernel K, which has four positions:

        out[2t]     = x[t] K₂ + x[t - 1] K₀
        out[2t + 1] = x[t] K₁ + x[t + 1] K₃
    """
    _, time, channels = x.shape
    deconv, hidden, out = (layer.variables["params"][name] for name in ("deconv", "hidden", "out"))
    kernel = deconv["kernel"].swapaxes(0, 1).reshape(-1, layer.width) @ hidden["kernel"]
    bias = deconv["bias"] @ hidden["kernel"] + hidden["bias"]

    def decode(windows: Array, _: Rngs) -> Array:
        batch = len(windows)
        products = product(windows.reshape(-1, channels), kernel.reshape(channels, -1))
        products = products.reshape(batch, time, DECONV_KERNEL_SIZE, -1)
        from_step_before = jnp.pad(products[:, :-1, 0], [(0, 0), (1, 0), (0, 0)])
        from_step_after = jnp.pad(products[:, 1:, 3], [(0, 0), (0, 1), (0, 0)])
        even_outputs = products[:, :, 2] + from_step_before
        odd_outputs = products[:, :, 1] + from_step_after

        rows = jnp.concatenate([even_outputs, odd_outputs], axis=-1).reshape(batch * 2 * time, -1)
        rows = product(jnp.tanh(rows + bias[None]), out["kernel"]) + out["bias"][None]
        return rows.reshape(batch, 2 * time, layer.outputs)

    return in_micro_batches(decode, x, size)
