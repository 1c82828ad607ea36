"""Bytes to numbered pieces of text that hold whole lines."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

import charset_normalizer
import numpy as np

from data_pipeline.errors import InputError

MAX_LINE_CHARACTERS = 100_000
PIECE_BYTES = 1 << 20
# A power cut leaves a run of NUL bytes of any length in a log. It is shortened to this.
NUL_RUN = "\0\0"
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "latin_1"]
_NOT_ASCII = bytes(range(128, 256))


@dataclass(frozen=True)
class Lines:
    """`count` lines, each closed by a line feed. `first` is the first one's number in its file."""

    first: int
    count: int
    text: str

    def split(self) -> list[str]:
        return self.text.split("\n")[:-1]

    def from_line(self, number: int) -> "Lines":
        skipped = min(max(number - self.first, 0), self.count)
        if not skipped:
            return self
        return Lines(self.first + skipped, self.count - skipped, self.text.split("\n", skipped)[-1])


def _open_zip(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX") and not name.endswith("/")]
        if len(names) != 1:
            raise InputError(f"the archive holds {len(names)} files. Unpack it, and name the one with the readings.")
        return archive.open(names[0])


OPENERS: dict[str, Callable[[Path], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _open_zip}


def decode(pieces: Iterable[bytes]) -> Iterator[str]:
    """The text of each piece, in the encoding of the first. Every kind of line end becomes a line feed."""
    pieces = iter(pieces)
    first = next(pieces, b"")
    # The piece may end in the middle of a letter.
    sample = first[: len(first) // 2 * 2].rstrip(_NOT_ASCII)
    matches = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=float("inf"))
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(matches[0].encoding)("replace"), translate=True)
    for piece in chain([first], pieces):
        yield decoder.decode(piece)
    yield decoder.decode(b"", final=True)


def _overlong_line(text: str) -> int | None:
    """Where the first line that is past the limit starts."""
    start = 0
    while len(text) - start > MAX_LINE_CHARACTERS:
        end = text.rfind("\n", start, start + MAX_LINE_CHARACTERS + 1)
        if end < 0:
            return start
        start = end + 1
    return None


def _count_lines(text: str) -> int:
    """Several times as fast as `str.count`."""
    return int(np.count_nonzero(np.frombuffer(text.encode(errors="replace"), np.uint8) == ord("\n")))


def whole_lines(texts: Iterable[str], refuse_long: bool = True) -> Iterator[Lines]:
    """The texts cut at line ends. A line past the limit is refused, or else all but its end is taken as lost."""
    number, unfinished = 1, ""
    for piece in chain(texts, [None]):
        if piece is None:
            piece = "\n" if unfinished else ""
        text = (unfinished + piece).replace("\ufeff", "")
        if "\0" in text:
            text = re.sub("\0{2,}", NUL_RUN, text)
        while (start := _overlong_line(text)) is not None:
            if refuse_long:
                line = number + text.count("\n", 0, start)
                raise InputError(f"line {line:,} is longer than the limit of {MAX_LINE_CHARACTERS:,} characters.")
            text = text[:start] + NUL_RUN + text[start + MAX_LINE_CHARACTERS :]
        end = text.rfind("\n") + 1
        text, unfinished = text[:end], text[end:]
        if text:
            lines = Lines(number, _count_lines(text), text)
            number += lines.count
            yield lines


def read_lines(path: Path) -> Iterator[Lines]:
    """The lines of a text file, which may be compressed."""
    opener = OPENERS.get(path.suffix.lower(), partial(Path.open, mode="rb"))
    with opener(path) as file:
        yield from whole_lines(decode(iter(partial(file.read, PIECE_BYTES), b"")))


def first_lines(pieces: Iterable[Lines], count: int) -> list[str]:
    lines: list[str] = []
    for piece in pieces:
        lines += piece.text.split("\n", count)[:-1]
        if len(lines) >= count:
            break
    return lines[:count]
