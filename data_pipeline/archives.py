"""Fetches the publishers' archives of the data sets, checks them and unpacks them."""

import re
import shutil
import zipfile
import zlib
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from data_pipeline.errors import InputError
from data_pipeline.files import PARTIAL, is_new_or_empty
from data_pipeline.progress import Progress

_EXTRA_PACKAGES = ("pooch", "py7zr")
_COPY_BYTES = 1 << 20
# This matches the folders in front of a member's name, which are dropped. It does not match `..`.
_LEADING_FOLDERS = r"(?:\w[\w -]*/)*?"
_CHECKSUM_DIGITS_IN_NAME = 16


@dataclass(frozen=True)
class Archive:
    """Where a data set is published, and how its archive is checked."""

    url: str
    suffix: str
    """The kind of archive, which is `.zip` or `.7z`."""
    wanted: str
    """A regular expression for the data set's files. A member is unpacked only if its name ends in a match, and under
    that ending alone, so none can land outside the folder."""
    algorithm: str
    checksum: str


ARCHIVES = {
    "refit": Archive(
        url="https://pure.strath.ac.uk/ws/portalfiles/portal/62090184/CLEAN_REFIT_081116.7z",
        suffix=".7z",
        wanted=r"CLEAN_House\d{1,2}\.csv",
        algorithm="SHA-256",
        checksum="4dc4dde763da1c843e9d565fc68f1a63752d858980615635994d7f701fdfcc4b",
    ),
    "ukdale": Archive(
        url="https://dap.ceda.ac.uk/edc/efficiency/residential/EnergyConsumption/Domestic/"
        "UK-DALE-2017/UK-DALE-FULL-disaggregated/ukdale.zip",
        suffix=".zip",
        wanted=r"house_\d/(channel_\d{1,2}|labels|mains)\.dat",
        algorithm="MD5",
        checksum="a870331dc3f296ae187133dc3f954df2",
    ),
}


def _destinations(archive: Archive, member_bytes: dict[str, int], folder: Path) -> dict[str, Path]:
    """Return the path in `folder` of each member that is wanted, after checking that the disk has room for them."""
    destinations = {}
    for member in member_bytes:
        match = re.fullmatch(f"{_LEADING_FOLDERS}({archive.wanted})", member)
        if match:
            destinations[member] = folder / match[1]
    if not destinations:
        raise InputError(f"{archive.url} holds none of the data set's files.")
    needed_bytes = sum(member_bytes[member] for member in destinations)
    if needed_bytes > shutil.disk_usage(folder).free:
        raise InputError(f"Unpacking needs {needed_bytes / 1e9:.1f} GB, which this disk does not have free.")
    return destinations


def _unpack_zip(archive: Archive, path: Path, folder: Path, progress: Progress) -> None:
    with zipfile.ZipFile(path) as packed:
        member_bytes = {entry.filename: entry.file_size for entry in packed.infolist()}
        destinations = _destinations(archive, member_bytes, folder)
        with progress("Unpacking", len(destinations)) as advance:
            for member, destination in destinations.items():
                destination.parent.mkdir(exist_ok=True)
                with packed.open(member) as source, destination.open("wb") as file:
                    shutil.copyfileobj(source, file, _COPY_BYTES)
                advance(1)


def _unpack_7z(archive: Archive, path: Path, folder: Path, progress: Progress) -> None:
    import py7zr

    # py7zr keeps the members' own folders, so it unpacks beside `folder` and the files are moved from there.
    unpacked = folder.with_name("unpacked")
    with py7zr.SevenZipFile(path) as packed, progress("Unpacking", 1):
        member_bytes = {entry.filename: entry.uncompressed for entry in packed.list() if entry.is_file}
        destinations = _destinations(archive, member_bytes, folder)
        packed.extract(unpacked, list(destinations))
    for member, destination in destinations.items():
        (unpacked / member).replace(destination)


def fetch(archive: Archive, out: Path, progress: Progress) -> Path:
    """Download, check and unpack an archive into the folder `out`, and return that folder.

    `out` is filled only once everything is unpacked. Until then the archive is kept beside it, for the next try.
    """
    if not is_new_or_empty(out):
        raise InputError(f"{out} is not a new or empty folder. Choose another --out.")
    for package in _EXTRA_PACKAGES:
        if not find_spec(package):
            raise InputError(f'Downloading needs {package}. Install it with: pip install "nilmjax[download]"')
    from data_pipeline import downloading

    parent = out.resolve().parent
    parent.mkdir(parents=True, exist_ok=True)
    # The file is named after its checksum, and not its address, so that a download can go on from another mirror.
    path = parent / f"{PARTIAL}{archive.checksum[:_CHECKSUM_DIGITS_IN_NAME]}{archive.suffix}"
    downloading.download(archive.url, path, progress)
    downloading.check(archive.url, path, archive.algorithm, archive.checksum)

    unpack = _unpack_7z if archive.suffix == ".7z" else _unpack_zip
    with TemporaryDirectory(prefix=PARTIAL, dir=parent) as scratch:
        folder = Path(scratch) / "data"
        folder.mkdir()
        try:
            unpack(archive, path, folder, progress)
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            path.unlink()
            raise InputError(f"{archive.url} is not a whole archive ({error}). Try again.") from None
        out.mkdir(exist_ok=True)
        for entry in folder.iterdir():
            entry.replace(out / entry.name)
    path.unlink()
    return out
