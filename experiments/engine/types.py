"""Names for the trees of arrays that the engine passes around."""

from typing import Any

from jax import Array

Variables = dict[str, Any]
"""A Flax module's collections: `params` and any `batch_stats`."""
Outputs = dict[str, Array]
"""A model's outputs by name, each [batch, span, ...]."""
Hparams = dict[str, Any]
"""The settings that are traced in the compiled step, by name, each a float32 scalar."""
