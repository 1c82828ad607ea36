"""The publishers' archives: fetching, checking and unpacking them."""

import hashlib
import http.client
import re
import shutil
import urllib.request
import zipfile
import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from data_pipeline.errors import InputError
from data_pipeline.files import PARTIAL

Progress = Callable[[str, float], AbstractContextManager[Callable[[float], None]]]
_PIECE = 1 << 20


@dataclass(frozen=True)
class Archive:
    """Only members that end in `wanted` are unpacked, and under that ending alone, so none can land elsewhere."""

    url: str
    suffix: str
    wanted: str
    sha256: str | None = None


ARCHIVES = {
    "refit": Archive(
        "https://pure.strath.ac.uk/ws/portalfiles/portal/62090184/CLEAN_REFIT_081116.7z",
        ".7z",
        r"CLEAN_House\d{1,2}\.csv",
        "4dc4dde763da1c843e9d565fc68f1a63752d858980615635994d7f701fdfcc4b",
    ),
    "ukdale": Archive(
        "http://data.ukedc.rl.ac.uk/simplebrowse/edc/efficiency/residential/EnergyConsumption/Domestic/"
        "UK-DALE-2017/UK-DALE-FULL-disaggregated/ukdale.zip",
        ".zip",
        r"house_\d/(channel_\d{1,2}|labels)\.dat",
    ),
}


def _save(archive: Archive, path: Path, progress: Progress) -> None:
    if not re.match("https?://", archive.url):
        raise InputError(f"--url must begin with http:// or https://, not {archive.url}.")
    digest = hashlib.sha256()
    try:
        with urllib.request.urlopen(archive.url, timeout=60) as response, path.open("wb") as file:
            size = int(response.headers.get("Content-Length", 0))
            with progress("Downloading", size) as advance:
                while piece := response.read(_PIECE):
                    file.write(piece)
                    digest.update(piece)
                    advance(len(piece))
    except (OSError, http.client.HTTPException) as error:
        raise InputError(
            f"{archive.url} could not be fetched: {error}. Try again, or give a mirror with --url."
        ) from None
    if path.stat().st_size < size:
        raise InputError(f"The download of {archive.url} was cut short. Try again.")
    if archive.sha256 not in (None, digest.hexdigest()):
        raise InputError(f"{archive.url} has the SHA-256 {digest.hexdigest()}, not {archive.sha256}. Nothing was kept.")


def _places(archive: Archive, sizes: dict[str, int], folder: Path) -> dict[str, Path]:
    found = {name: match[1] for name in sizes if (match := re.fullmatch(rf"(?:\w[\w -]*/)*?({archive.wanted})", name))}
    if not found:
        raise InputError(f"{archive.url} holds none of the data set's files.")
    if (needed := sum(sizes[name] for name in found)) > shutil.disk_usage(folder).free:
        raise InputError(f"Unpacking needs {needed / 1e9:.1f} GB, which this disk does not have free.")
    return {name: folder / ending for name, ending in found.items()}


def _unzip(archive: Archive, path: Path, folder: Path, progress: Progress) -> None:
    with zipfile.ZipFile(path) as packed:
        places = _places(archive, {entry.filename: entry.file_size for entry in packed.infolist()}, folder)
        with progress("Unpacking", len(places)) as advance:
            for name, place in places.items():
                place.parent.mkdir(exist_ok=True)
                with packed.open(name) as source, place.open("wb") as file:
                    shutil.copyfileobj(source, file, _PIECE)
                advance(1)


def _un7z(archive: Archive, path: Path, folder: Path, progress: Progress) -> None:
    import py7zr

    with py7zr.SevenZipFile(path) as packed, progress("Unpacking", 1):
        places = _places(
            archive, {entry.filename: entry.uncompressed for entry in packed.list() if entry.is_file}, folder
        )
        packed.extract(path.with_name("unpacked"), list(places))
    for name, place in places.items():
        (path.with_name("unpacked") / name).replace(place)


def fetch(archive: Archive, out: Path, progress: Progress) -> Path:
    """`out` is filled only once everything is unpacked."""
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} is not a new or empty folder. Choose another --out.")
    if archive.suffix == ".7z" and not find_spec("py7zr"):
        raise InputError('Unpacking this archive needs py7zr. Install it with: pip install "nilmjax[download]"')
    out.resolve().parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=PARTIAL, dir=out.resolve().parent) as scratch:
        path, folder = Path(scratch) / f"archive{archive.suffix}", Path(scratch) / "data"
        folder.mkdir()
        _save(archive, path, progress)
        try:
            (_un7z if archive.suffix == ".7z" else _unzip)(archive, path, folder, progress)
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise InputError(f"{archive.url} is not a whole archive ({error}). Try again.") from None
        out.mkdir(exist_ok=True)
        for entry in folder.iterdir():
            entry.replace(out / entry.name)
    return out
