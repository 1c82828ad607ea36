"""Says where derived files are kept, and writes files so that they are never seen half written."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

# The name of every unfinished file or folder starts with this.
PARTIAL = ".partial-"


def cache_folder() -> Path:
    """Return the folder for files that can be made again: `$NILM_CACHE`, or else the user's cache folder."""
    return Path(os.environ.get("NILM_CACHE") or platformdirs.user_cache_dir("nilmjax"))


def is_new_or_empty(folder: Path) -> bool:
    """Return whether this folder can be filled without mixing with, or replacing, anything that exists."""
    if not folder.exists():
        return True
    return folder.is_dir() and not any(folder.iterdir())


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` once the `with` block has ended without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{PARTIAL}{uuid.uuid4().hex}{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write a UTF-8 file atomically, and leave its line ends as they are."""
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")
