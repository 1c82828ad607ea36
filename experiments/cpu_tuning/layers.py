"""Which layers are replaced on a CPU, and the context that replaces them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import flax.linen as nn
import jax

from bertnilm.layers import Decoder
from bertnilm.model import BertNet
from bertnilm.recurrent import RecurrentPass
from experiments.cpu_tuning import batch_norm, bert, convolution, dropout, products
from rapc.layers import Dropout
from rapc.layers.device import tuned_for_cpu

Replacement = Callable[..., Any]
"""Called with the layer, the layer's own method, and that method's arguments."""

# This is part of the key of `jax.jit`'s cache, so a function that was traced with the faster forms is traced again
# without them.
_TRACE_MODE = jax.make_user_context(default_value=None)


def replacements(train: bool, micro_batch: int) -> dict[tuple[type[nn.Module], str], Replacement]:
    """The faster form of each layer's method."""
    in_any_pass: dict[tuple[type[nn.Module], str], Replacement] = {
        (BertNet, "transformer"): partial(bert.transformer_in_micro_batches, micro_batch),
        (Decoder, "__call__"): partial(bert.folded_decoder, micro_batch),
    }
    if not train:
        return in_any_pass
    return in_any_pass | {
        (nn.Conv, "__call__"): convolution.conv_with_fast_gradients,
        (nn.Dense, "__call__"): products.dense_with_fast_gradients,
        (nn.BatchNorm, "__call__"): batch_norm.batch_norm_with_fast_gradients,
        (Dropout, "__call__"): dropout.hashed_dropout,
        (RecurrentPass, "__call__"): bert.remat_recurrent_pass,
    }


@contextmanager
def tuned_layers(train: bool, micro_batch: int = 0) -> Iterator[None]:
    """A context in which Flax's `apply` takes the faster forms, if the switch is on. Enter it where JAX traces.

    `train` says whether gradients will be taken. They are hand-written, so only reverse mode works in this context.
    `micro_batch` is how many windows GRU+BERT's transformer takes at a time, and 0 is the whole batch.
    """
    if not tuned_for_cpu():
        yield
        return
    faster_forms = replacements(train, micro_batch)

    def intercept(method: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        layer = context.module
        replacement = faster_forms.get((type(layer), context.method_name))
        if replacement is None or layer.is_initializing():
            return method(*args, **kwargs)
        return replacement(layer, method, *args, **kwargs)

    with _TRACE_MODE((train, micro_batch)), nn.intercept_methods(intercept):
        yield
