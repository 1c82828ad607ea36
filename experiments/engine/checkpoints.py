"""Arrays and JSON in Orbax checkpoints, under a checksum. Nothing is pickled.

Orbax reads its path as a glob pattern and as a URL, so `Energy [2026]/` or `logs:/` would break it. It therefore
only ever sees a scratch folder with a plain name, and the files are copied from and to the user's folder. Those
copies also fail with the operating system's own reason, which Orbax would hide.
"""

import hashlib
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
from experiments.engine.devices import wait_for_hosts
from experiments.formats import FIRST_WITH_CHECKSUM, FORMAT
from experiments.writing import partial_beside, remove_folder, remove_partials

Arrays = dict[str, np.ndarray]

MARKER = "_CHECKPOINT_METADATA"
"""The file by which a folder is known as a checkpoint."""
ENTRIES = (MARKER, "commit_success.txt", "orbax.checkpoint", "state")
"""All that a checkpoint's folder holds."""

_METADATA_BYTES = 1 << 16
_MAX_PATH_BYTES = 4096
_PLAIN_NAME = re.compile(r"[\w .~+-]+(?<!\.__lock)")
_EPOCH_NAME = re.compile(r"epoch-\d{6}")


def is_checkpoint(path: Path) -> bool:
    """Whether this folder holds a checkpoint and nothing else."""
    return (path / MARKER).is_file() and all(entry.name in ENTRIES for entry in path.iterdir())


def checksum(arrays: Arrays, metadata_json: str) -> str:
    """SHA-256 of the metadata and of every array's name, type, shape and values. Later formats must keep this rule."""
    digest = hashlib.sha256(metadata_json.encode())
    for name, array in sorted(arrays.items()):
        digest.update(json.dumps([name, array.dtype.name, array.shape]).encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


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
    # Orbax needs this file to exist, and writes the machine's own path in it.
    (scratch / "commit_success.txt").write_text("")
    partial = partial_beside(path)
    try:
        _copy(scratch, partial)
        if path.exists():
            remove_folder(path)
        partial.rename(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _write(path: Path, arrays: Arrays, metadata_json: str) -> None:
    custom: dict[str, Any] = {"facts": metadata_json, "checksum": checksum(arrays, metadata_json)}
    with _scratch() as scratch:
        _check_room(scratch.parent, sum(array.nbytes for array in arrays.values()) + len(metadata_json))
        ocp.save(_on_first_host(scratch), arrays, custom_metadata=custom)
        if jax.process_index() == 0:
            _move_into_place(scratch, path)


def save(path: Path, arrays: Any, metadata: dict[str, Any]) -> None:
    """A checkpoint that exists is whole. Every host must call this, and the first one writes."""
    named = {_name(keys): np.asarray(leaf) for keys, leaf in jax.tree.leaves_with_path(arrays)}
    try:
        _write(path, named, json.dumps({"format": FORMAT} | metadata))
    except Exception as error:
        cause = getattr(error, "strerror", None) or f"Orbax raised {error!r:.300}"
        raise InputError(
            f"{path} could not be saved: {cause}. Once that is put right, the same command goes on from here."
        ) from error
    wait_for_hosts("saved")


def _name(keys: tuple) -> str:
    return jax.tree_util.keystr(keys, simple=True, separator="/")


def _finish_merge(state: Path) -> None:
    """Under a folder with brackets in its name, release 0.2.0 wrote every array but no index above the first host's.

    That host's own store is complete, so it can serve as the whole.
    """
    first_host = state / "ocdbt.process_0"
    if first_host.is_dir() and not (state / "manifest.ocdbt").exists():
        _copy(first_host, state)


def _damaged(path: Path, symptom: str) -> InputError:
    return InputError(f"The checkpoint {path} is damaged: {symptom}. Restore it from a copy.")


def _read(path: Path) -> tuple[Arrays, Any]:
    """The arrays and Orbax's custom metadata, not yet checked."""
    if not path.exists():
        raise InputError(f"There is no checkpoint at {path}.")
    if missing := [name for name in (MARKER, "state/_METADATA") if not (path / name).exists()]:
        raise _damaged(path, f"its file {missing[0]} is missing")
    with _scratch() as scratch:
        scratch.mkdir()
        for name in ENTRIES:
            if (path / name).is_dir():
                _copy(path / name, scratch / name)
            elif (path / name).exists():
                shutil.copyfile(path / name, scratch / name)
            else:
                # These two files are empty, and some ways of copying leave empty files out.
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
            raise _damaged(path, symptom) from error


def _verified_metadata(path: Path, arrays: Arrays, custom: Any) -> dict[str, Any]:
    try:
        metadata = json.loads(custom["facts"])
        stored_format = int(metadata.get("format", 1))
    except (KeyError, TypeError, ValueError, AttributeError):
        raise _damaged(path, "its metadata are not those of nilmjax") from None
    if stored_format < FIRST_WITH_CHECKSUM and set(custom) == {"facts"}:
        return metadata
    if custom.get("checksum") == checksum(arrays, custom["facts"]):
        return metadata
    if stored_format > FORMAT:
        raise InputError(
            f"The checkpoint {path} is damaged, or has the newer format {stored_format}. "
            "Upgrade nilmjax, or restore it from a copy."
        )
    raise _damaged(path, "its contents do not match their checksum")


def load(path: Path) -> tuple[Arrays, dict[str, Any]]:
    """Arrays by name, on the host, and the metadata."""
    try:
        arrays, custom = _read(path)
    except OSError as error:
        where = f" ({error.filename2 or error.filename})" if error.filename else ""
        raise InputError(f"The checkpoint {path} could not be read: {error.strerror or error}{where}.") from error
    return arrays, _verified_metadata(path, arrays, custom)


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
