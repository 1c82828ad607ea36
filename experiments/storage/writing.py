"""Writing and removing that leave nothing half done if the process is killed.

A file or a folder is written under a *partial* name beside its place, and renamed once it is whole. So whatever has a
partial name was left by nilmjax, and is safe to remove.
"""

import re
import shutil
import tempfile
import uuid
from pathlib import Path

from data_pipeline.errors import InputError
from data_pipeline.files import PARTIAL

_PARTIAL_NAME = re.compile(rf"{re.escape(PARTIAL)}[0-9a-f]{{32}}(\.\w+)?")
# In formats 1 and 2, Orbax wrote straight into the run folder, and left these when it was killed.
_ORBAX_PARTIAL_NAME = re.compile(r"(model|epoch-\d{6})\.orbax-checkpoint-tmp(-\d+)?")


def check_writable(folder: Path) -> None:
    """Refuse a folder that cannot be made or written, with the system's reason. Call this before any long work."""
    try:
        nearest_existing = next(place for place in (folder, *folder.absolute().parents) if place.exists())
        with tempfile.TemporaryFile(dir=nearest_existing, buffering=0) as file:
            file.write(b"\0")
    except OSError as error:
        raise InputError(f"Nothing can be written to {folder}: {error.strerror}. Choose another place.") from None


def partial_beside(path: Path) -> Path:
    """A new partial name in the same folder as `path`."""
    return path.with_name(f"{PARTIAL}{uuid.uuid4().hex}")


def is_partial(path: Path) -> bool:
    """Whether this is a file or a folder that nilmjax began to write and did not finish."""
    return bool(_PARTIAL_NAME.fullmatch(path.name) or _ORBAX_PARTIAL_NAME.fullmatch(path.name))


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()


def remove_partials(folder: Path) -> None:
    """Remove what killed processes left in this folder, if it exists."""
    if not folder.is_dir():
        return
    for entry in list(folder.iterdir()):
        if is_partial(entry):
            _remove(entry)


def remove_folder(path: Path) -> None:
    """Remove a folder. It gets a partial name first, so that a kill never leaves half of it under its own name."""
    _remove(path.rename(partial_beside(path)))
