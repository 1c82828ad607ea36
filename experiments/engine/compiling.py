"""Compiled programs kept between runs."""

import hashlib
import platform
import warnings
from pathlib import Path

import jax
from numpy.lib.introspect import opt_func_info

from data_pipeline.files import cache_folder

MAX_BYTES = 2 << 30


def folder() -> Path:
    """One for each kind of processor, as a home folder may be shared by machines that cannot run each other's code."""
    kind = repr((platform.machine(), platform.processor(), opt_func_info("^(add|exp|absolute)$")))
    return cache_folder() / "compiled" / hashlib.sha256(kind.encode()).hexdigest()[:12]


def keep_compilations() -> None:
    """Does nothing where the user has chosen a folder for JAX's cache."""
    if jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        return
    try:
        # Cached programs are run, so only their owner may write there.
        folder().mkdir(0o700, parents=True, exist_ok=True)
    except OSError:
        return
    # An entry that cannot be read or written is compiled afresh, which costs time and nothing else.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    jax.config.update("jax_compilation_cache_dir", str(folder()))
    jax.config.update("jax_compilation_cache_max_size", MAX_BYTES)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
