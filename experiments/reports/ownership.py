"""Which files nilmjax wrote itself. Only those are ever replaced.

A report names its generator. Tables and figures cannot, so their folder keeps a list of their checksums.
"""

import hashlib
from pathlib import Path

from data_pipeline.errors import InputError
from data_pipeline.files import atomic
from experiments.reports import unlisted
from experiments.storage.writing import check_writable

RECEIPTS = ".nilmjax-written"
"""One line for every file written, as `sha256sum` prints it."""


def _receipt(name: str, content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()}  {name}"


def _receipts(folder: Path) -> list[str]:
    file = folder / RECEIPTS
    return file.read_text(encoding="utf-8", errors="replace").splitlines() if file.is_file() else []


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return b'<meta name="generator" content="nilmjax">' in file.read(1000)


def _is_replaceable(path: Path, stem: str) -> bool:
    if not path.is_file():
        return False
    if path.stat().st_size == 0:
        return True
    if path.suffix == ".html":
        return _is_report(path)
    receipts = _receipts(path.parent)
    if any(receipt.endswith(f"  {path.name}") for receipt in receipts):
        return _receipt(path.name, path.read_bytes()) in receipts
    report = path.with_name(f"{stem}.html")
    report_is_unlisted = not any(receipt.endswith(f"  {report.name}") for receipt in receipts)
    return report_is_unlisted and report.is_file() and _is_report(report) and unlisted.belongs_to(path, report)


def check_replaceable(paths: list[Path], stem: str) -> None:
    """Refuse unless each of a page's files is absent, empty, or as nilmjax wrote it."""
    for path in paths:
        if path.exists() and not _is_replaceable(path, stem):
            raise InputError(
                f"{path} would be replaced, but nilmjax did not write it, or it has been changed since. "
                "Choose another --out, or move that file."
            )


def write_files(folder: Path, stem: str, contents: dict[str, bytes]) -> None:
    """Write a page's files, by name. The receipts come first, so that a kill leaves no file of ours without one."""
    paths = [folder / name for name in contents]
    check_replaceable(paths, stem)
    receipts = _receipts(folder)
    receipts += [_receipt(path.name, path.read_bytes()) for path in paths if path.exists()]
    receipts += [_receipt(name, content) for name, content in contents.items()]
    folder.mkdir(parents=True, exist_ok=True)
    # Appended, as several commands may share the folder.
    already_listed = set(_receipts(folder))
    with (folder / RECEIPTS).open("a", encoding="utf-8") as file:
        file.writelines(f"{receipt}\n" for receipt in dict.fromkeys(receipts) if receipt not in already_listed)
    for name, content in contents.items():
        with atomic(folder / name) as temporary:
            temporary.write_bytes(content)


def check_folder(folder: Path) -> None:
    """Loose results need a folder that can be written, and must not land among a run's own files."""
    if folder.is_file():
        raise InputError(f"--out {folder} is a file. Choose a folder.")
    if (folder / "config.json").exists():
        raise InputError(f"--out {folder} holds a run. Choose another folder, such as {folder / 'results'}.")
    check_writable(folder)


def check_html_out(path: Path, flag: str) -> None:
    if path.suffix.lower() != ".html" or path.is_dir():
        raise InputError(f"{flag} must be an .html file, not {path}.")
    if path.name == "report.html" and (path.parent / "config.json").exists():
        raise InputError(f"{path} is a run's own report. Choose another {flag}.")
    if path.exists() and path.stat().st_size and not _is_report(path):
        raise InputError(f"{flag} {path} holds something other than a report. Choose another name, or delete it.")
    check_writable(path.parent)
