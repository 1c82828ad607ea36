"""Which layers are replaced on a CPU, and the context that replaces them."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import flax.linen as nn

from bertnilm.layers import Decoder
from bertnilm.model import BertNet
from bertnilm.recurrent import RecurrentPass
from experiments.cpu_tuning import batch_norm, bert, convolution, dropout, products
from rapc.layers import Dropout
from rapc.layers.device import tuned_for_cpu

Replacement = Callable[..., Any]
"""Called with the layer, the layer's own method, and that method's arguments."""


def replacements(micro_batch: int) -> dict[tuple[type[nn.Module], str], Replacement]:
    """The faster form of each layer's method."""
    return {
        (nn.Conv, "__call__"): convolution.conv_with_fast_gradients,
        (nn.Dense, "__call__"): products.dense_with_fast_gradients,
        (nn.BatchNorm, "__call__"): batch_norm.batch_norm_with_fast_gradients,
        (Dropout, "__call__"): dropout.hashed_dropout,
        (RecurrentPass, "__call__"): bert.lean_recurrent_pass,
        (BertNet, "transformer"): partial(bert.transformer_in_micro_batches, micro_batch),
        (Decoder, "__call__"): bert.folded_decoder,
    }


def tuned_layers(micro_batch: int = 0) -> AbstractContextManager:
    """A context in which Flax's `apply` takes the faster forms, if the switch is on. Enter it where JAX traces.

    `micro_batch` is how many windows GRU+BERT's transformer takes at a time, and 0 is the whole batch. Some forms
    have hand-written gradients, so only reverse-mode differentiation works through them.
    """
    if not tuned_for_cpu():
        return nullcontext()
    faster_forms = replacements(micro_batch)

    def intercept(method: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        layer = context.module
        replacement = faster_forms.get((type(layer), context.method_name))
        if replacement is None or layer.is_initializing():
            return method(*args, **kwargs)
        return replacement(layer, method, *args, **kwargs)

    return nn.intercept_methods(intercept)
