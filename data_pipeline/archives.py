"""The publishers' archives: fetching, checking and unpacking them."""

import hashlib
import re
import shutil
import zipfile
import zlib
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from data_pipeline.downloading import PIECE_BYTES, Progress, download
from data_pipeline.errors import InputError
from data_pipeline.files import PARTIAL


@dataclass(frozen=True)
class Archive:
    """Only members that end in `wanted` are unpacked, and under that ending alone, so none can land elsewhere."""

    url: str
    suffix: str
    wanted: str
    algorithm: str
    checksum: str


ARCHIVES = {
    "refit": Archive(
        "https://pure.strath.ac.uk/ws/portalfiles/portal/62090184/CLEAN_REFIT_081116.7z",
        ".7z",
        r"CLEAN_House\d{1,2}\.csv",
        "SHA-256",
        "4dc4dde763da1c843e9d565fc68f1a63752d858980615635994d7f701fdfcc4b",
    ),
    "ukdale": Archive(
        "https://dap.ceda.ac.uk/edc/efficiency/residential/EnergyConsumption/Domestic/"
        "UK-DALE-2017/UK-DALE-FULL-disaggregated/ukdale.zip",
        ".zip",
        r"house_\d/(channel_\d{1,2}|labels|mains)\.dat",
        "MD5",
        "a870331dc3f296ae187133dc3f954df2",
    ),
}


def _check(archive: Archive, path: Path) -> None:
    with path.open("rb") as file:
        checksum = hashlib.file_digest(file, lambda: hashlib.new(archive.algorithm, usedforsecurity=False)).hexdigest()
    if checksum != archive.checksum:
        path.unlink()
        raise InputError(
            f"{archive.url} has the {archive.algorithm} {checksum}, not {archive.checksum}. Nothing was kept."
        )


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
                    shutil.copyfileobj(source, file, PIECE_BYTES)
                advance(1)


def _un7z(archive: Archive, path: Path, folder: Path, progress: Progress) -> None:
    import py7zr

    with py7zr.SevenZipFile(path) as packed, progress("Unpacking", 1):
        places = _places(
            archive, {entry.filename: entry.uncompressed for entry in packed.list() if entry.is_file}, folder
        )
        packed.extract(folder.with_name("unpacked"), list(places))
    for name, place in places.items():
        (folder.with_name("unpacked") / name).replace(place)


def fetch(archive: Archive, out: Path, progress: Progress) -> Path:
    """`out` is filled only once everything is unpacked. Until then the archive is kept beside it, for a retry."""
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} is not a new or empty folder. Choose another --out.")
    if archive.suffix == ".7z" and not find_spec("py7zr"):
        raise InputError('Unpacking this archive needs py7zr. Install it with: pip install "nilmjax[download]"')
    parent = out.resolve().parent
    parent.mkdir(parents=True, exist_ok=True)
    # Named by its checksum, so that a download can go on from another mirror.
    path = parent / f"{PARTIAL}{archive.checksum[:16]}{archive.suffix}"
    download(archive.url, path, progress)
    _check(archive, path)
    with TemporaryDirectory(prefix=PARTIAL, dir=parent) as scratch:
        folder = Path(scratch) / "data"
        folder.mkdir()
        try:
            (_un7z if archive.suffix == ".7z" else _unzip)(archive, path, folder, progress)
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            path.unlink()
            raise InputError(f"{archive.url} is not a whole archive ({error}). Try again.") from None
        out.mkdir(exist_ok=True)
        for entry in folder.iterdir():
            entry.replace(out / entry.name)
    path.unlink()
    return out
