"""Fetches one large file over HTTP, so that an interruption loses nothing. It needs the `download` extra.

pooch does the transfer and the checksum. It cannot resume, and `pooch.retrieve` deletes its file when it is
interrupted, so this module owns the file and asks the server for the bytes that are missing.
"""

from contextlib import ExitStack
from http import HTTPStatus
from pathlib import Path
from typing import Any

import pooch
import requests

from data_pipeline.errors import InputError
from data_pipeline.progress import Progress

# A broken connection loses at most one chunk.
CHUNK_BYTES = 65_536
_TIMEOUT_S = 60


class _ResumedFile(ExitStack):
    """The file that pooch writes to. It is opened once the server's answer shows whether to append or to replace."""

    def __init__(self, path: Path, progress: Progress) -> None:
        super().__init__()
        self._path = path
        self._progress = progress

    def open_for(self, response: requests.Response, **_: Any) -> None:
        if response.is_redirect or not response.ok:
            return
        # A server that does not support ranges sends the whole file again.
        mode = "ab" if response.status_code == HTTPStatus.PARTIAL_CONTENT else "wb"
        total_bytes = int(response.headers.get("Content-Length", 0))
        self._file = self.enter_context(self._path.open(mode))
        self._advance = self.enter_context(self._progress("Downloading", total_bytes))

    def write(self, chunk: bytes) -> None:
        self._file.write(chunk)
        self._advance(len(chunk))

    def flush(self) -> None:
        self._file.flush()


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _fetch_rest(url: str, path: Path, progress: Progress) -> None:
    """Ask once for the bytes that `path` lacks, and append them."""
    # Ranges count the bytes that are sent, so the server must not compress them.
    headers = {"Accept-Encoding": "identity"}
    if _size(path):
        headers["Range"] = f"bytes={_size(path)}-"
    with _ResumedFile(path, progress) as file:
        hooks = {"response": file.open_for}
        fetch = pooch.HTTPDownloader(chunk_size=CHUNK_BYTES, headers=headers, hooks=hooks, timeout=_TIMEOUT_S)
        fetch(url, file, pooch=None)


def _is_complete(error: Exception) -> bool:
    """Return whether the server answered that there are no bytes after those that the file has."""
    if not isinstance(error, requests.HTTPError) or error.response is None:
        return False
    return error.response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE


def _cause(error: BaseException) -> str:
    """Say in a few words why a request failed. `requests` wraps the cause in several layers of its own errors."""
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"the server answered {error.response.status_code} {error.response.reason}"
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the connection closed early"
    while error.__context__:
        error = error.__context__
    return str(error)


def download(url: str, path: Path, progress: Progress) -> None:
    """Complete the file at `path` from `url`. A broken connection is retried for as long as each try gets further."""
    if not url.startswith(("http://", "https://")):
        raise InputError(f"--url must begin with http:// or https://, not {url}.")
    while True:
        size_before = _size(path)
        try:
            return _fetch_rest(url, path, progress)
        except (OSError, ValueError) as error:
            if size_before and _is_complete(error):
                return
            if _size(path) > size_before:
                continue
            message = f"{url} could not be fetched: {_cause(error)}. Try again, or give a mirror with --url."
            if _size(path):
                message += f" The {_size(path) / 1e6:,.1f} MB so far are kept in {path}, and the next try resumes."
            raise InputError(message) from None


def check(url: str, path: Path, algorithm: str, expected: str) -> None:
    """Delete the file and raise an InputError, unless it has the expected checksum, such as a SHA-256 or an MD5."""
    checksum = pooch.file_hash(str(path), algorithm.replace("-", "").lower())
    if checksum != expected:
        path.unlink()
        raise InputError(f"{url} has the {algorithm} {checksum}, not {expected}. Nothing was kept.")
