"""Turns bytes into numbered pieces of text, each of which holds whole lines."""

import bz2
import codecs
import gzip
import io
import lzma
import math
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
# A power cut leaves a run of NUL bytes of any length in a log. Each run is shortened to this.
NUL_RUN = "\0\0"
_BYTE_ORDER_MARK = "\ufeff"
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "latin_1"]
_NOT_ASCII = bytes(range(128, 256))


@dataclass(frozen=True)
class Lines:
    """Consecutive lines of a text, each of which ends in a line feed."""

    first: int
    """The number of the first line in its file, counted from 1."""
    count: int
    text: str

    def split(self) -> list[str]:
        """Return the lines, without their line feeds."""
        return self.text.split("\n")[:-1]

    def from_line(self, number: int) -> "Lines":
        """Return the lines that have this number or a higher one."""
        skipped = min(number - self.first, self.count)
        if skipped <= 0:
            return self
        return Lines(self.first + skipped, self.count - skipped, self.text.split("\n", skipped)[-1])


def after_power_cut(line: str) -> str:
    """Return what was written after a line's last run of NUL bytes, which may be a whole row, or else the line."""
    return line.rpartition(NUL_RUN)[2]


def _open_zip(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX") and not name.endswith("/")]
        if len(names) != 1:
            raise InputError(f"the archive holds {len(names)} files. Unpack it, and name the one with the readings.")
        return archive.open(names[0])


OPENERS: dict[str, Callable[[Path], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _open_zip}


def decode(pieces: Iterable[bytes]) -> Iterator[str]:
    """Yield the text of each piece, in the encoding of the first one. Every kind of line end becomes a line feed."""
    pieces = iter(pieces)
    first_piece = next(pieces, b"")
    # The piece may end in the middle of a character, so the sample ends on an even byte and then on an ASCII one.
    even_length = len(first_piece) // 2 * 2
    sample = first_piece[:even_length].rstrip(_NOT_ASCII)
    encoding = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=math.inf)[0].encoding
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)("replace"), translate=True)
    for piece in chain([first_piece], pieces):
        yield decoder.decode(piece)
    yield decoder.decode(b"", final=True)


def _overlong_line_start(text: str) -> int | None:
    """Return the index at which the first line that is longer than the limit starts, if there is one."""
    start = 0
    while len(text) - start > MAX_LINE_CHARACTERS:
        end = text.rfind("\n", start, start + MAX_LINE_CHARACTERS + 1)
        if end < 0:
            return start
        start = end + 1
    return None


def _limit_line_lengths(text: str, first_line: int, refuse_long: bool) -> str:
    """Refuse a line that is longer than the limit, or else replace all but its end by a run of NUL bytes."""
    while True:
        start = _overlong_line_start(text)
        if start is None:
            return text
        if refuse_long:
            line = first_line + text.count("\n", 0, start)
            raise InputError(f"line {line:,} is longer than the limit of {MAX_LINE_CHARACTERS:,} characters.")
        text = text[:start] + NUL_RUN + text[start + MAX_LINE_CHARACTERS :]


def _count_lines(text: str) -> int:
    """Count the line feeds in a text. This is several times as fast as `str.count`."""
    codes = np.frombuffer(text.encode(errors="replace"), np.uint8)
    return int(np.count_nonzero(codes == ord("\n")))


def whole_lines(texts: Iterable[str], refuse_long: bool = True) -> Iterator[Lines]:
    """Cut pieces of text, which may end anywhere, anew at the ends of lines.

    A line that is longer than the limit is an error. Without `refuse_long`, it is treated as torn by a power cut.
    """
    next_line = 1
    unfinished = ""
    for piece in texts:
        text = (unfinished + piece).replace(_BYTE_ORDER_MARK, "")
        if "\0" in text:
            text = re.sub("\0{2,}", NUL_RUN, text)
        text = _limit_line_lengths(text, next_line, refuse_long)
        end = text.rfind("\n") + 1
        finished, unfinished = text[:end], text[end:]
        if finished:
            lines = Lines(next_line, _count_lines(finished), finished)
            next_line += lines.count
            yield lines
    if unfinished:
        yield Lines(next_line, 1, re.sub("\0{2,}", NUL_RUN, unfinished) + "\n")


def read_lines(path: Path) -> Iterator[Lines]:
    """Yield the lines of a text file, which may be compressed, a piece at a time."""
    opener = OPENERS.get(path.suffix.lower(), partial(Path.open, mode="rb"))
    with opener(path) as file:
        pieces = iter(partial(file.read, PIECE_BYTES), b"")
        yield from whole_lines(decode(pieces))


def first_lines(pieces: Iterable[Lines], count: int) -> list[str]:
    """Return up to `count` lines from the start of a text, and read no more pieces than that takes."""
    lines: list[str] = []
    for piece in pieces:
        lines += piece.text.split("\n", count)[:-1]
        if len(lines) >= count:
            break
    return lines[:count]
