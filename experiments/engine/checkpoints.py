"""Arrays and JSON in Orbax checkpoints, under a checksum. Nothing is pickled.

Orbax reads its path as a glob pattern and as a URL, so `Energy [2026]/` or `logs:/` would break it. It therefore
only ever sees a scratch folder with a plain name, and the files are copied from and to the user's folder. Those
copies also fail with the operating system's own reason, which Orbax would hide.
"""

import json
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from orbax.checkpoint import v1 as ocp

from data_pipeline.errors import InputError
from experiments.engine import integrity
from experiments.engine.hosts import wait_for_hosts
from experiments.engine.integrity import Arrays, damaged
from experiments.storage.writing import partial_beside, remove_folder, remove_partials

MARKER = "_CHECKPOINT_METADATA"
"""The file by which a folder is known as a checkpoint."""
# Orbax needs these two to exist, and writes the machine's own path in the first.
_EMPTY_FILES = ("commit_success.txt", "orbax.checkpoint")
_ENTRIES = (MARKER, integrity.FILE_SUMS, "state", *_EMPTY_FILES)

_METADATA_BYTES = 1 << 16
_MAX_PATH_BYTES = 4096
_PLAIN_NAME = re.compile(r"[\w .~+-]+(?<!\.__lock)")
_EPOCH_NAME = re.compile(r"epoch-\d{6}")


def is_checkpoint(path: Path) -> bool:
    """Whether this folder holds a checkpoint and nothing else."""
    return (path / MARKER).is_file() and all(entry.name in _ENTRIES for entry in path.iterdir())


@contextmanager
def _scratch() -> Iterator[Path]:
    """A path that Orbax can use, in a folder of this process alone."""
    root = Path(tempfile.gettempdir()).resolve()
    if not all(map(_PLAIN_NAME.fullmatch, root.parts[1:])) and Path("/tmp").is_dir():
        root = Path("/tmp")
    with tempfile.TemporaryDirectory(prefix="nilmjax-", dir=root) as folder:
        yield Path(folder) / "checkpoint"


def _on_first_host(path: Path) -> Path:
    """The first host's value of `path`. Orbax wants one path from all hosts, though only the first writes there."""
    if jax.process_count() == 1:
        return path
    padded = np.frombuffer(bytes(path).ljust(_MAX_PATH_BYTES, b"\0"), np.uint8)
    return Path(bytes(multihost_utils.broadcast_one_to_all(padded).tolist()).rstrip(b"\0").decode())


def _this_host_alone() -> ocp.Context:
    context = ocp.Context()
    if jax.process_count() > 1:
        context.multiprocessing.primary_host = jax.process_index()
        context.multiprocessing.active_processes = {jax.process_index()}
    return context


def _copy(source: Path, target: Path) -> None:
    """Unlike `shutil.copytree`, this raises the first error as it is, and carries no permissions over."""
    target.mkdir(parents=True, exist_ok=True)
    for entry in source.iterdir():
        if entry.is_dir():
            _copy(entry, target / entry.name)
        else:
            shutil.copyfile(entry, target / entry.name)


def _check_room(folder: Path, size: int) -> None:
    """A write that fails inside Orbax fills the terminal with its threads' tracebacks, so one is tried first."""
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(bytes(size + _METADATA_BYTES))
    except OSError as error:
        raise OSError(error.errno, f"{error.strerror}, in the folder for temporary files, {folder.parent}") from None


def _move_into_place(scratch: Path, path: Path) -> None:
    for name in _EMPTY_FILES:
        (scratch / name).write_text("")
    integrity.write_file_sums(scratch)
    partial = partial_beside(path)
    try:
        _copy(scratch, partial)
        if path.exists():
            remove_folder(path)
        partial.rename(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _write(path: Path, arrays: Arrays, metadata: dict[str, Any]) -> None:
    custom = integrity.sealed(arrays, metadata)
    with _scratch() as scratch:
        _check_room(scratch.parent, sum(array.nbytes for array in arrays.values()) + len(json.dumps(custom)))
        ocp.save(_on_first_host(scratch), arrays, custom_metadata=custom)
        if jax.process_index() == 0:
            _move_into_place(scratch, path)


def save(path: Path, arrays: Any, metadata: dict[str, Any]) -> None:
    """A checkpoint that exists is whole. Every host must call this, and the first one writes."""
    named = {name: np.asarray(leaf) for name, leaf in by_name(arrays).items()}
    try:
        _write(path, named, metadata)
    except Exception as error:
        cause = getattr(error, "strerror", None) or f"Orbax raised {error!r:.300}"
        raise InputError(
            f"{path} could not be saved: {cause}. Once that is put right, the same command goes on from here."
        ) from error
    wait_for_hosts("saved")


def _name(keys: tuple) -> str:
    return jax.tree_util.keystr(keys, simple=True, separator="/")


def by_name(tree: Any) -> dict[str, Any]:
    """A tree's leaves under the names that a checkpoint gives them, such as `params/stem/conv/kernel`."""
    return {_name(keys): leaf for keys, leaf in jax.tree.leaves_with_path(tree)}


def _finish_merge(state: Path) -> None:
    """Under a folder with brackets in its name, release 0.2.0 wrote every array but no index above the first host's.

    That host's own store is complete, so it can serve as the whole.
    """
    first_host = state / "ocdbt.process_0"
    if first_host.is_dir() and not (state / "manifest.ocdbt").exists():
        _copy(first_host, state)


def _check_whole(path: Path) -> None:
    if not path.exists():
        raise InputError(f"There is no checkpoint at {path}.")
    for name in (MARKER, "state/_METADATA"):
        try:
            json.loads((path / name).read_text(encoding="utf-8"))
        except FileNotFoundError:
            raise damaged(path, f"its file '{name}' is missing") from None
        except ValueError:
            raise damaged(path, f"its file '{name}' is not JSON") from None
    integrity.check_files(path)


def _read(path: Path) -> tuple[Arrays, Any]:
    """The arrays and Orbax's custom metadata."""
    with _scratch() as scratch:
        _copy(path / "state", scratch / "state")
        shutil.copyfile(path / MARKER, scratch / MARKER)
        for name in _EMPTY_FILES:
            (scratch / name).touch()
        _finish_merge(scratch / "state")
        try:
            with _this_host_alone():
                arrays = ocp.load(scratch)
                custom = ocp.metadata(scratch).custom_metadata
            return {name: np.asarray(array) for name, array in arrays.items()}, custom
        except MemoryError:
            raise InputError(f"The checkpoint {path} does not fit in this machine's memory.") from None
        except Exception as error:
            symptom = "a part of it is missing" if "NOT_FOUND" in str(error) else "its files cannot be decoded"
            raise damaged(path, symptom) from error


def load(path: Path) -> tuple[Arrays, dict[str, Any]]:
    """Arrays by name, on the host, and the metadata."""
    try:
        _check_whole(path)
        arrays, custom = _read(path)
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        raise InputError(f"The checkpoint {path} could not be read: {error.strerror or error}{where}.") from error
    return arrays, integrity.unsealed(path, arrays, custom)


def arrange(named: Arrays, like: Any) -> Any:
    """Loaded arrays in the structure of `like`."""
    return jax.tree.map_with_path(lambda keys, _: named[_name(keys)], like)


def _epochs(folder: Path) -> list[Path]:
    entries = folder.iterdir() if folder.is_dir() else ()
    return sorted(entry for entry in entries if _EPOCH_NAME.fullmatch(entry.name))


def latest(folder: Path) -> Path | None:
    return max(_epochs(folder), default=None)


def save_epoch(folder: Path, epoch: int, arrays: Any, metadata: dict[str, Any]) -> None:
    """Older epochs go only once the new one is whole."""
    older = _epochs(folder)
    save(folder / f"epoch-{epoch:06d}", arrays, metadata)
    if jax.process_index() == 0:
        for path in older:
            remove_folder(path)


def remove_epochs(folder: Path) -> None:
    """The folder goes too, unless someone has put other files in it."""
    for path in _epochs(folder):
        remove_folder(path)
    remove_partials(folder)
    with suppress(OSError):
        folder.rmdir()
