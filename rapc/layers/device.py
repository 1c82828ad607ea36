"""The one switch between plain JAX, which suits an accelerator, and the forms that are tuned for a CPU."""

import os

import jax


def platform() -> str:
    """The kind of device that a function traced now will run on, such as `cpu` or `gpu`."""
    chosen = jax.default_device.value
    if chosen is None:
        return jax.default_backend()
    return chosen if isinstance(chosen, str) else chosen.platform


def tuned_for_cpu() -> bool:
    """Whether to use hand-written gradients, micro-batches, small calls and members in turn.

    They speed a CPU up and slow an accelerator down. Both forms compute the same function. With `NILM_CPU_TUNING=0`,
    a CPU runs what an accelerator would.
    """
    return platform() == "cpu" and os.environ.get("NILM_CPU_TUNING") != "0"
