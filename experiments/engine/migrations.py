"""The arrays of older checkpoints, under the names and in the layouts of today.

An array's name is its path in the tree, such as `params/block1/out/kernel`. Every array has a leading axis of members.
The optimiser's moments have the paths of their parameters at their ends, and so are changed alike.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from experiments.engine.checkpoints import by_name
from experiments.engine.integrity import Arrays

PLAIN_FLAX_FORMAT = 4
"""From this format on, GRU+BERT is built of Flax's own layers, and the training state has its present names."""

# Patterns for the start of a name, and what replaces them. Muon's state lay inside a wrapper, and Adam's was no chain.
TRAIN_STATE_RENAMES = {
    "^adam/inner_state/": "opt_state/",
    "^adam/": "opt_state/0/",
    "^plateau/": "plateau_state/",
    "^best/": "best_variables/",
    "^best_merit$": "best_score",
}


def upgrade_variables(arrays: Arrays, stored_format: int, expected: Callable[[], Any]) -> Arrays:
    """A model's variables, or any tree that holds them.

    `expected()` gives today's tree of one member, or its shapes. A user's own layer may have the name that one of ours
    had, so an array is converted only if today's tree has what it would become.
    """
    if stored_format >= PLAIN_FLAX_FORMAT:
        return arrays
    expected_shapes = cache(lambda: {name: leaf.shape for name, leaf in by_name(expected()).items()})
    upgraded: Arrays = {}
    for name, array in arrays.items():
        converted = _in_flax_layers(name, array)
        if converted and all(expected_shapes().get(new) == values.shape[1:] for new, values in converted.items()):
            upgraded |= converted
        else:
            upgraded[name] = array
    return upgraded


def upgrade_train_state(arrays: Arrays, stored_format: int, expected: Callable[[], Any]) -> Arrays:
    """A `TrainState`, without its hyperparameters."""
    if stored_format >= PLAIN_FLAX_FORMAT:
        return arrays
    renamed = {"step": arrays["adam/count"]}
    for name, array in arrays.items():
        for pattern, replacement in TRAIN_STATE_RENAMES.items():
            name = re.sub(pattern, replacement, name)
        renamed[name] = array
    return upgrade_variables(renamed, stored_format, expected)


def _in_flax_layers(name: str, array: np.ndarray) -> Arrays:
    """What an array with a former name of `bertnilm.layers` has become. Any other gives nothing."""
    if name.endswith(("/query_key_value/kernel", "/query_key_value/bias")):
        names = [name.replace("query_key_value", part) for part in ("query", "key", "value")]
        return dict(zip(names, np.split(array, len(names), axis=-1), strict=True))
    if name.endswith("/embedding/conv/kernel") and array.ndim == 3:
        # [members, kernel_size, features] gains the axis of its one input channel.
        return {name: array[:, :, None]}
    if name.endswith("/deconv_kernel"):
        # PyTorch's [members, channels, kernel_size, features] becomes Flax's, whose kernel runs the other way.
        array = array.swapaxes(1, 2)[:, ::-1]
    if name.endswith(("/deconv_kernel", "/deconv_bias", "/hidden_kernel", "/hidden_bias")):
        layer, _, parameter = name.rpartition("_")
        return {f"{layer}/{parameter}": array}
    return {}
