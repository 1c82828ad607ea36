"""Tells which files nilmjax wrote itself, because only those are ever replaced.

An HTML report names nilmjax as its generator. Tables and figures have no place for that, so their folder keeps a
receipt for each of them, which holds its name and its checksum.

The files of one page share a stem. With the stem `crossval`, they are crossval.html, crossval.csv, crossval-bars.png
and so on.
"""

import hashlib
from pathlib import Path

from data_pipeline.errors import InputError
from data_pipeline.files import atomic
from experiments.reports import unlisted
from experiments.storage.writing import check_writable

RECEIPTS = ".nilmjax-written"
"""The file of receipts. It has a line for every file that was written, in the form that `sha256sum` prints."""

_GENERATOR_TAG = b'<meta name="generator" content="nilmjax">'
# A report has that tag within this many bytes of its start.
_HEAD_BYTES = 1000


def _receipt(name: str, content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()}  {name}"


def _read_receipts(folder: Path) -> list[str]:
    file = folder / RECEIPTS
    if not file.is_file():
        return []
    return file.read_text(encoding="utf-8", errors="replace").splitlines()


def _is_listed(path: Path, receipts: list[str]) -> bool:
    """Whether there is a receipt for a file of this name, whatever it held."""
    return any(receipt.endswith(f"  {path.name}") for receipt in receipts)


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return _GENERATOR_TAG in file.read(_HEAD_BYTES)


def _is_replaceable(path: Path, stem: str) -> bool:
    if not path.is_file():
        return False
    if path.stat().st_size == 0:
        return True
    if path.suffix == ".html":
        return _is_report(path)
    receipts = _read_receipts(path.parent)
    if _is_listed(path, receipts):
        return _receipt(path.name, path.read_bytes()) in receipts

    # A file without a receipt can be ours only if its report is ours and comes from a release that kept no receipts.
    report = path.with_name(f"{stem}.html")
    if _is_listed(report, receipts) or not report.is_file() or not _is_report(report):
        return False
    return unlisted.belongs_to(path, report)


def check_replaceable(paths: list[Path], stem: str) -> None:
    """Raises an `InputError` unless each of a page's files is absent, empty, or as nilmjax wrote it."""
    for path in paths:
        if path.exists() and not _is_replaceable(path, stem):
            raise InputError(
                f"{path} would be replaced, but nilmjax did not write it, or it has been changed since. "
                "Choose another --out, or move that file."
            )


def _add_receipts(folder: Path, receipts: list[str]) -> None:
    """Appends the receipts that the folder lacks. The file is never rewritten, as several commands may share it."""
    already_listed = set(_read_receipts(folder))
    new_receipts = [receipt for receipt in dict.fromkeys(receipts) if receipt not in already_listed]
    with (folder / RECEIPTS).open("a", encoding="utf-8") as file:
        file.writelines(f"{receipt}\n" for receipt in new_receipts)


def write_files(folder: Path, stem: str, contents: dict[str, bytes]) -> None:
    """Writes a page's files, given by name, unless that would replace one that is not ours."""
    paths = [folder / name for name in contents]
    check_replaceable(paths, stem)

    # The receipts come first, for the old contents and the new. Whenever the command is killed, every file has one.
    old_receipts = [_receipt(path.name, path.read_bytes()) for path in paths if path.exists()]
    new_receipts = [_receipt(name, content) for name, content in contents.items()]
    folder.mkdir(parents=True, exist_ok=True)
    _add_receipts(folder, old_receipts + new_receipts)

    for name, content in contents.items():
        with atomic(folder / name) as temporary:
            temporary.write_bytes(content)


def _holds_run(folder: Path) -> bool:
    return (folder / "config.json").exists()


def check_folder(folder: Path) -> None:
    """Raises an `InputError` unless tables and figures can be written to this folder. A run's own folder is refused."""
    if folder.is_file():
        raise InputError(f"--out {folder} is a file. Choose a folder.")
    if _holds_run(folder):
        raise InputError(f"--out {folder} holds a run. Choose another folder, such as {folder / 'results'}.")
    check_writable(folder)


def check_html_out(path: Path, flag: str) -> None:
    """Raises an `InputError` unless a report can be written to this path, which the user gave with `flag`."""
    if path.suffix.lower() != ".html" or path.is_dir():
        raise InputError(f"{flag} must be an .html file, not {path}.")
    if path.name == "report.html" and _holds_run(path.parent):
        raise InputError(f"{path} is a run's own report. Choose another {flag}.")
    if path.exists() and path.stat().st_size > 0 and not _is_report(path):
        raise InputError(f"{flag} {path} holds something other than a report. Choose another name, or delete it.")
    check_writable(path.parent)
