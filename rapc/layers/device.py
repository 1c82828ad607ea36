"""Which kind of device the code is being traced for."""

import os

import jax


def platform() -> str:
    """The kind of device that a function traced now will run on, such as `cpu` or `gpu`."""
    chosen = jax.default_device.value
    if chosen is None:
        return jax.default_backend()
    return chosen if isinstance(chosen, str) else chosen.platform


def tuned_for_cpu() -> bool:
    """The one switch for everything in `experiments.cpu_tuning`. No model reads it.

    It is on for a CPU and off for an accelerator. With `NILM_CPU_TUNING=0`, a CPU runs what an accelerator would.
    """
    return platform() == "cpu" and os.environ.get("NILM_CPU_TUNING") != "0"
