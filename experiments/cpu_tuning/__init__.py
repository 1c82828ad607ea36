"""Everything that is done only because it is faster on a CPU.

The models are plain Flax, and know nothing of this package. Inside `tuned_layers()`, Flax's method interceptors replace
some of their layers with forms that compute the same function from the same parameters. The engine enters that context
while it traces its steps. Anywhere else a model is plain, so `jax.jvp` and `jax.hessian` work through it.

`rapc.layers.device.tuned_for_cpu` is the one switch. `python -m tests.benchmarks tuning` measures what each part gains.
"""

from experiments.cpu_tuning.layers import tuned_layers
from experiments.cpu_tuning.sizes import batch_threads, call_sizes, default_members_at_once

__all__ = ["batch_threads", "call_sizes", "default_members_at_once", "tuned_layers"]
