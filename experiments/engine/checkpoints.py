"""Arrays and JSON in Orbax checkpoints. Nothing is pickled. Several hosts must save and load together."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import jax
import numpy as np
from orbax.checkpoint import v1 as ocp

from data_pipeline.errors import InputError

_METADATA_BYTES = 1 << 16


def save(path: Path, arrays: Any, facts: dict[str, Any]) -> None:
    """Orbax writes beside `path` and renames, so a checkpoint that exists is whole."""
    named = {_name(keys): np.asarray(leaf) for keys, leaf in jax.tree.leaves_with_path(arrays)}
    try:
        _check_room(path.parent, sum(array.nbytes for array in named.values()))
        ocp.save(path.resolve(), named, custom_metadata={"facts": json.dumps(facts)})
    except Exception as error:
        raise InputError(
            f"{path} could not be saved ({str(error)[:100]!r}). Is the disk full? The same command goes on from here."
        ) from error


def _check_room(folder: Path, size: int) -> None:
    """A write that fails inside Orbax fills the terminal with its threads' tracebacks, so one is tried first."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=folder) as file:
        file.write(bytes(size + _METADATA_BYTES))


def _name(keys: tuple) -> str:
    return jax.tree_util.keystr(keys, simple=True, separator="/")


def load(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Arrays by name, on the host, and the facts."""
    try:
        stored: Any = ocp.metadata(path.resolve()).custom_metadata
        return ocp.load(path.resolve()), json.loads(stored["facts"])
    except Exception as error:
        raise InputError(
            f"The checkpoint {path} is damaged ({type(error).__name__}). Restore it from a copy."
        ) from error


def arrange(named: dict[str, np.ndarray], like: Any) -> Any:
    """Loaded arrays in the structure of `like`."""
    return jax.tree.map_with_path(lambda keys, _: named[_name(keys)], like)


def _epochs(folder: Path) -> list[Path]:
    return sorted(folder.glob("epoch-" + "[0-9]" * 6))


def latest(folder: Path) -> Path | None:
    return max(_epochs(folder), default=None)


def save_epoch(folder: Path, epoch: int, arrays: Any, facts: dict[str, Any]) -> None:
    """Older epochs go only once the new one is whole."""
    older = _epochs(folder)
    save(folder / f"epoch-{epoch:06d}", arrays, facts)
    for path in older if jax.process_index() == 0 else []:
        shutil.rmtree(path)
