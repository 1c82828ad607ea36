"""Checking that a place can be written, and removing what nilmjax itself left there."""

import re
import shutil
import tempfile
import uuid
from pathlib import Path

from data_pipeline.errors import InputError
from data_pipeline.files import PARTIAL

# What a killed process leaves: a half-written file or folder of ours, or one of Orbax's from formats 1 and 2.
_PARTIAL_NAME = re.compile(
    rf"{re.escape(PARTIAL)}[0-9a-f]{{32}}(\.\w+)?" + r"|(model|epoch-\d{6})\.orbax-checkpoint-tmp(-\d+)?"
)


def check_writable(folder: Path) -> None:
    """Refuse a folder that cannot be made or written, with the system's reason, before any long work."""
    try:
        nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as file:
            file.write(b"\0")
    except OSError as error:
        raise InputError(f"Nothing can be written to {folder}: {error.strerror}. Choose another place.") from None


def partial_beside(path: Path) -> Path:
    """A new name in the same folder, for something that is not whole."""
    return path.with_name(f"{PARTIAL}{uuid.uuid4().hex}")


def is_partial(path: Path) -> bool:
    return _PARTIAL_NAME.fullmatch(path.name) is not None


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()


def remove_partials(folder: Path) -> None:
    if folder.is_dir():
        for entry in filter(is_partial, list(folder.iterdir())):
            _remove(entry)


def remove_folder(path: Path) -> None:
    """The folder is renamed first, so that a kill never leaves half of it under its own name."""
    _remove(path.rename(partial_beside(path)))
