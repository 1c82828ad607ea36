"""One large file over HTTP, fetched so that an interruption loses nothing."""

import http.client
import re
import urllib.error
import urllib.request
from collections.abc import Callable
from contextlib import AbstractContextManager
from http import HTTPStatus
from pathlib import Path

from data_pipeline.errors import InputError

Progress = Callable[[str, float], AbstractContextManager[Callable[[float], None]]]
PIECE_BYTES = 1 << 20
_TIMEOUT_S = 60


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _fetch_rest(url: str, path: Path, progress: Progress) -> None:
    """Ask for the bytes that `path` lacks, and append them. A server that sends the whole file replaces it."""
    headers = {"Range": f"bytes={_size(path)}-"} if _size(path) else {}
    try:
        response = urllib.request.urlopen(urllib.request.Request(url, headers=headers), timeout=_TIMEOUT_S)
    except urllib.error.HTTPError as error:
        if headers and error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # No bytes are left.
        raise
    mode = "ab" if response.status == HTTPStatus.PARTIAL_CONTENT else "wb"
    with response, path.open(mode) as file, progress("Downloading", response.length or 0) as advance:
        while piece := response.read1(PIECE_BYTES):
            file.write(piece)
            advance(len(piece))
        if response.length:
            raise ConnectionError("the connection closed early")


def download(url: str, path: Path, progress: Progress) -> None:
    """Complete `path` from `url`. A broken connection is tried again for as long as each try gets further."""
    if not re.match("https?://", url):
        raise InputError(f"--url must begin with http:// or https://, not {url}.")
    while True:
        size_before = _size(path)
        try:
            return _fetch_rest(url, path, progress)
        except (OSError, http.client.HTTPException) as error:
            if _size(path) > size_before:
                continue
            message = f"{url} could not be fetched: {error}. Try again, or give a mirror with --url."
            if _size(path):
                message += f" The {_size(path) / 1e6:,.1f} MB so far are kept in {path}, and the next try resumes."
            raise InputError(message) from None
