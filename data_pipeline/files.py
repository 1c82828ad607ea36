"""Where derived files live, how they are written without ever being half there, and bounded reading."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import platformdirs

from data_pipeline.errors import InputError

PARTIAL = ".partial-"
MAX_LINE_CHARACTERS = 100_000


def cache_folder() -> Path:
    return Path(os.environ.get("NILM_CACHE") or platformdirs.user_cache_dir("nilmjax"))


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A temporary path that takes the place of `path` once the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{PARTIAL}{uuid.uuid4().hex}{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def bounded_lines(file: IO[str], where: str = "") -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS), ""), 1):
        if len(line) >= MAX_LINE_CHARACTERS:
            raise InputError(f"{where}line {number}: longer than {MAX_LINE_CHARACTERS:,} characters.")
        if "\0" in line:
            raise InputError(f"{where}line {number}: this is not UTF-8 text. Save the file as UTF-8.")
        yield line.rstrip("\n")
