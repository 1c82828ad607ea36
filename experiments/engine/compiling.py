"""JAX's persistent compilation cache, which lets a later process reuse compiled programs."""

import hashlib
import platform
import warnings
from pathlib import Path

import jax
from numpy.lib.introspect import opt_func_info

from data_pipeline.files import cache_folder

MAX_BYTES = 2 << 30
# A program that compiles faster than this is not worth a file.
MIN_COMPILE_S = 0.2
# Cached programs are run, so only their owner may write to the folder.
OWNER_ONLY = 0o700


def compilation_folder() -> Path:
    """The folder for this kind of processor. Machines that share a home folder may not run each other's code."""
    instruction_sets = opt_func_info("^(add|exp|absolute)$")
    processor = repr((platform.machine(), platform.processor(), instruction_sets))
    return cache_folder() / "compiled" / hashlib.sha256(processor.encode()).hexdigest()[:12]


def keeps_compilations() -> bool:
    """Whether JAX has a folder for its compilation cache in this process."""
    return bool(jax.config.jax_compilation_cache_dir)  # type: ignore[attr-defined]


def keep_compilations() -> None:
    """Keep compiled programs in nilmjax's cache folder, so that later calls and processes need not compile them again.

    This changes JAX's settings for the whole process, so nilmjax's Python functions never do it unasked. The command
    line does. It does nothing if JAX already has a cache folder, or if the folder cannot be made.
    """
    if keeps_compilations():
        return
    folder = compilation_folder()
    try:
        folder.mkdir(OWNER_ONLY, parents=True, exist_ok=True)
    except OSError:
        return
    # An entry that cannot be read or written is compiled afresh, which costs time and nothing else.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_compilation_cache_max_size", MAX_BYTES)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", MIN_COMPILE_S)
