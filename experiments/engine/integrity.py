"""The checksums of a checkpoint, and what is said when they fail.

One covers the arrays and the metadata as they are loaded, and decides whether they are the ones that were saved.
A list of the array files' own checksums is read first. It names the file at fault, and keeps that file from Orbax,
whose threads would fill the terminal with tracebacks.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from data_pipeline.errors import InputError
from experiments.formats import FIRST_WITH_CHECKSUM, FORMAT

Arrays = dict[str, np.ndarray]
FILE_SUMS = "SHA256SUMS"


def damaged(path: Path, symptom: str) -> InputError:
    return InputError(f"The checkpoint {path} is damaged: {symptom}. Restore it from a copy.")


def _file_sum(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def write_file_sums(path: Path) -> None:
    files = sorted(file for file in (path / "state").rglob("*") if file.is_file())
    lines = [f"{_file_sum(file)}  {file.relative_to(path).as_posix()}\n" for file in files]
    (path / FILE_SUMS).write_text("".join(lines), encoding="ascii", newline="")


def check_files(path: Path) -> None:
    """Formats 1 and 2 have no list, and pass."""
    if not (path / FILE_SUMS).exists():
        return
    for line in (path / FILE_SUMS).read_text(encoding="ascii", errors="replace").splitlines():
        expected, _, name = line.partition("  ")
        if not (path / name).is_file():
            raise damaged(path, f"its file {name!a} is missing")
        if _file_sum(path / name) != expected:
            raise damaged(path, f"its file {name!a} does not match its checksum")


def _checksum(arrays: Arrays, metadata_json: str) -> str:
    """SHA-256 of the metadata and of every array's name, type, shape and values. Later formats must keep this rule."""
    digest = hashlib.sha256(metadata_json.encode())
    for name, array in sorted(arrays.items()):
        digest.update(json.dumps([name, array.dtype.name, array.shape]).encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def sealed(arrays: Arrays, metadata: dict[str, Any]) -> dict[str, Any]:
    """What to store beside these arrays, as Orbax's custom metadata."""
    metadata_json = json.dumps({"format": FORMAT} | metadata)
    return {"facts": metadata_json, "checksum": _checksum(arrays, metadata_json)}


def unsealed(path: Path, arrays: Arrays, custom: Any) -> dict[str, Any]:
    """The metadata that `sealed` was given, if they and the arrays are still the same."""
    try:
        metadata = json.loads(custom["facts"])
        stored_format = int(metadata.get("format", 1))
    except KeyError, TypeError, ValueError, AttributeError:
        raise damaged(path, "its metadata are not those of nilmjax") from None
    # It takes two faults, one in the format and one that loses the checksum, to pass for an older checkpoint.
    if stored_format < FIRST_WITH_CHECKSUM and set(custom) == {"facts"}:
        return metadata
    if custom.get("checksum") == _checksum(arrays, custom["facts"]):
        return metadata
    if stored_format > FORMAT:
        raise InputError(
            f"The checkpoint {path} is damaged, or has the newer format {stored_format}. "
            "Upgrade nilmjax, or restore it from a copy."
        )
    raise damaged(path, "its contents do not match their checksum")
