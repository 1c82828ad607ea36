"""The run folder: reading it back, and claiming it for writing."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import filelock
import pandas as pd

from data_pipeline.errors import InputError
from data_pipeline.files import write_text
from data_pipeline.notes import without_repeats
from experiments.formats import FORMAT, check_format
from experiments.storage.migration import upgrade_config
from experiments.storage.predictions import Predictions
from experiments.storage.run_metadata import RunIdentity, RunMetadata
from experiments.storage.table_files import read_csv, read_parquet
from experiments.storage.writing import check_writable, is_partial, remove_partials

_CONFIG_FILE = "config.json"
_LOCK_FILE = ".lock"
_RESULT_FILES = ("history.csv", "metrics.csv", "predictions.parquet", "report.html")


def is_run_folder(path: Path) -> bool:
    """Whether a run was begun in this folder. It need not be finished."""
    return (path / _CONFIG_FILE).exists()


def scored_split[Part](splits: Mapping[str, list[Part]]) -> list[Part]:
    """The split that a run is scored on: the test split or, without one, the validation or else the training split."""
    return splits["test"] or splits["val"] or splits["train"]


@dataclass(frozen=True, init=False)
class Run:
    """A folder written by `train` or `evaluate`. Its files are read when they are asked for."""

    path: Path
    later_notes: tuple[str, ...] = field(compare=False, repr=False)
    """Notes that an earlier release did not store. A finished run's folder is never rewritten to hold them."""

    def __init__(self, path: str | Path, later_notes: Sequence[str] = ()) -> None:
        object.__setattr__(self, "path", Path(path))
        object.__setattr__(self, "later_notes", tuple(later_notes))

    @cached_property
    def config(self) -> dict[str, Any]:
        """The contents of `config.json`, exactly as they are stored. `metadata` gives them as typed values."""
        file = self.path / _CONFIG_FILE
        if not file.is_file():
            raise InputError(f"{self.path} is not a run folder: it has no {_CONFIG_FILE}.")
        try:
            config = json.loads(file.read_bytes())
        except ValueError:
            raise InputError(f"{file} is damaged: it is not JSON.") from None
        check_format(file, config)
        return config

    @cached_property
    def metadata(self) -> RunMetadata:
        """The run's identity, data and notes. They have the same form whichever release wrote the folder."""
        config = self.config
        try:
            return RunMetadata.from_json(upgrade_config(config))
        except KeyError, TypeError, ValueError, AttributeError:
            raise InputError(
                f"{self.path / _CONFIG_FILE} is damaged: its entries are not those of a run. Restore it from a copy."
            ) from None

    def file(self, name: str) -> Path:
        """The path of one of the run's files, which must exist."""
        # Reading the config first gives a better message if this is no run folder, or one of a newer format.
        _ = self.config
        if not (self.path / name).exists():
            raise InputError(f"{self.path} has no {name}. If training was cut short, run its command again.")
        return self.path / name

    @property
    def finished(self) -> bool:
        """Whether the scores and the report have been written."""
        return all((self.path / name).exists() for name in _RESULT_FILES)

    @property
    def notes(self) -> list[str]:
        """What a reader of the scores must be told, such as that the data were simulated."""
        return without_repeats([*self.metadata.notes, *self.later_notes])

    @property
    def metrics(self) -> pd.DataFrame:
        """The scores, with one row for each model, seed, appliance and metric."""
        return read_csv(self.file("metrics.csv"))

    @property
    def history(self) -> pd.DataFrame:
        """The losses and the learning rate, with one row for each model, seed and epoch."""
        return read_csv(self.file("history.csv"))

    @property
    def gradients(self) -> pd.DataFrame | None:
        """The record of `--trace-gradients`, if there is one."""
        file = self.path / "gradients.csv"
        return read_csv(file) if file.exists() else None

    @cached_property
    def predictions(self) -> Predictions:
        """The true and the predicted watts on the scored samples."""
        identity = self.metadata.identity
        thresholds_w = dict(zip(identity.appliances, identity.thresholds_w, strict=True))
        frame = read_parquet(self.file("predictions.parquet"))
        return Predictions.from_frame(frame, identity.model, thresholds_w, self.metadata.period_s)


def _write_metadata(path: Path, metadata: RunMetadata) -> None:
    write_text(path / _CONFIG_FILE, json.dumps(metadata.to_json(), indent=2, default=str) + "\n")


def add_notes(path: Path, notes: Sequence[str], model_notes: Sequence[str] = ()) -> None:
    """Add to the notes of a claimed run, and to those that go with its model."""
    _write_metadata(path, Run(path).metadata.with_notes(notes, model_notes))


def _is_leftover(entry: Path) -> bool:
    """Whether a run that was killed before it wrote its config would have left this."""
    return is_partial(entry) or (entry.name == _LOCK_FILE and entry.stat().st_size == 0)


def _check_identity(run: Run, identity: RunIdentity) -> None:
    differences = identity.differences(run.metadata.identity)
    if not differences:
        return
    listed = ", ".join(differences).replace("members", "seeds or sweep")
    message = f"{run.path} holds a different run (it differs in {listed}). Choose another --out, or delete that folder."
    if run.metadata.begun_in_format < FORMAT:
        message += (
            " An earlier release began it, and may have read the same files otherwise: see the changelog. "
            "If it is finished, `evaluate`, `report` and --model still take it."
        )
    raise InputError(message)


def check_same(path: Path, identity: RunIdentity) -> None:
    """Refuse a path unless it is new, an empty folder, or the folder of the run with this identity."""
    if not path.exists():
        return
    if not path.is_dir():
        raise InputError(f"--out {path} is a file. Choose a folder.")
    if is_run_folder(path):
        _check_identity(Run(path), identity)
    elif not all(_is_leftover(entry) for entry in path.iterdir()):
        raise InputError(f"{path} holds other files. Choose a new or empty folder for --out.")


@contextmanager
def claim(path: Path, metadata: RunMetadata) -> Iterator[None]:
    """Lock a run's folder against other processes while it is written.

    A new folder gets `metadata` as its `config.json`. One that already holds this run keeps the config that it has.
    """
    check_same(path, metadata.identity)
    check_writable(path)
    path.mkdir(parents=True, exist_ok=True)
    try:
        with filelock.FileLock(path / _LOCK_FILE, blocking=False):
            # Another process may have begun a different run here since the first check.
            check_same(path, metadata.identity)
            if not is_run_folder(path):
                _write_metadata(path, metadata)
            remove_partials(path)
            yield
    except filelock.Timeout:
        raise InputError(f"Another process is writing to {path}. Wait for it, or choose another --out.") from None
