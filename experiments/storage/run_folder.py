"""The run folder: claiming it, and reading it back."""

import json
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import filelock
import pandas as pd

from data_pipeline import selection
from data_pipeline.choices import UkdaleMains
from data_pipeline.errors import InputError
from data_pipeline.files import write_text
from data_pipeline.meters.options import Reading
from data_pipeline.recording import Recording
from experiments.formats import FORMAT, check_format
from experiments.storage.predictions import Predictions
from experiments.storage.table_files import read_csv, read_parquet
from experiments.storage.writing import check_writable, is_partial, remove_partials

_LOCK = ".lock"
_PACKAGES = ("nilmjax", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy", "pandas")


@dataclass(frozen=True, init=False)
class Run:
    """A folder written by `train` or `evaluate`."""

    path: Path
    later_notes: tuple[str, ...] = field(compare=False, repr=False)
    """Notes that an earlier release did not store. A finished run's folder is never rewritten to hold them."""

    def __init__(self, path: str | Path, later_notes: Sequence[str] = ()) -> None:
        object.__setattr__(self, "path", Path(path))
        object.__setattr__(self, "later_notes", tuple(later_notes))

    @cached_property
    def config(self) -> dict[str, Any]:
        file = self.path / "config.json"
        if not file.is_file():
            raise InputError(f"{self.path} is not a run folder: it has no config.json.")
        try:
            config = json.loads(file.read_bytes())
        except ValueError:
            raise InputError(f"{file} is damaged: it is not JSON.") from None
        check_format(file, config)
        return config

    def file(self, name: str) -> Path:
        if self.config and not (self.path / name).exists():
            raise InputError(f"{self.path} has no {name}. If training was cut short, run its command again.")
        return self.path / name

    @property
    def finished(self) -> bool:
        names = ("history.csv", "metrics.csv", "predictions.parquet", "report.html")
        return all((self.path / name).exists() for name in names)

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys([*self.config["notes"], *self.later_notes]))

    @property
    def metrics(self) -> pd.DataFrame:
        return read_csv(self.file("metrics.csv"))

    @property
    def history(self) -> pd.DataFrame:
        return read_csv(self.file("history.csv"))

    @property
    def gradients(self) -> pd.DataFrame | None:
        """The record of `--trace-gradients`, if there is one."""
        return read_csv(self.path / "gradients.csv") if (self.path / "gradients.csv").exists() else None

    @property
    def data(self) -> list[Path]:
        """Where the training data lay."""
        return [Path(path) for path in self.config["data"]]

    @property
    def reading(self) -> Reading:
        """How its tables were read."""
        flags = self.config["command"].get("reading", {})
        return Reading(**flags | {"column": tuple(flags.get("column", ()))})

    @property
    def ukdale_mains(self) -> UkdaleMains:
        """Which of UK-DALE's aggregates it read. Formats 1 and 2 knew channel 1 alone."""
        return self.config["command"].get("ukdale_mains") or "channel-1"

    @cached_property
    def predictions(self) -> Predictions:
        identity = self.config["identity"]
        thresholds_w = dict(zip(identity["appliances"], identity["thresholds_w"], strict=True))
        frame = read_parquet(self.file("predictions.parquet"))
        return Predictions.from_frame(frame, identity["model"], thresholds_w, self.config["period_s"])


def _commit() -> str | None:
    source = Path(__file__).parents[2]
    if not (source / ".git").exists():
        return None
    try:
        described = ["git", "-C", str(source), "describe", "--always", "--dirty", "--abbrev=40"]
        return subprocess.run(described, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def scored_split(splits: dict[str, list]) -> list:
    return splits["test"] or splits["val"] or splits["train"]


def describe(parts: Sequence[Recording]) -> list[dict[str, Any]]:
    return [{"span": selection.span(part), "samples": len(part), "days": round(part.days, 2)} for part in parts]


def write_config(path: Path, config: dict[str, Any]) -> None:
    versions = {name: version(name) for name in _PACKAGES}
    whole = {"format": FORMAT, "versions": versions, "commit": _commit()} | config
    write_text(path / "config.json", json.dumps(whole, indent=2, default=str) + "\n")


def add_notes(path: Path, notes: Sequence[str], model_notes: Sequence[str] = ()) -> None:
    """Add to a claimed run's notes, and to those that go with its model. None is stored twice."""
    config = Run(path).config
    for key, added in [("notes", notes), ("model_notes", model_notes)]:
        if added:
            config[key] = list(dict.fromkeys([*config[key], *added]))
    write_config(path, config)


def _is_leftover(entry: Path) -> bool:
    """Whether a run that was killed before it wrote its config would have left this."""
    return is_partial(entry) or (entry.name == _LOCK and entry.stat().st_size == 0)


def differences(run: Run, identity: dict[str, Any]) -> list[str]:
    """The parts of the identity in which the stored run differs."""
    stored, wanted = run.config.get("identity", {}), json.loads(json.dumps(identity))
    return [key for key in wanted | stored if stored.get(key) != wanted.get(key)]


def check_same(path: Path, identity: dict[str, Any]) -> None:
    """Refuse a path that holds anything but this same run."""
    if path.exists() and not path.is_dir():
        raise InputError(f"--out {path} is a file. Choose a folder.")
    if (path / "config.json").exists():
        if differing := differences(Run(path), identity):
            what = ", ".join(differing).replace("members", "seeds or sweep")
            message = f"{path} holds a different run (it differs in {what})."
            message += " Choose another --out, or delete that folder."
            if Run(path).config["format"] < FORMAT:
                message += (
                    " An earlier release began it, and may have read the same files otherwise: see the changelog. "
                    "If it is finished, `evaluate`, `report` and --model still take it."
                )
            raise InputError(message)
    elif path.exists() and not all(map(_is_leftover, path.iterdir())):
        raise InputError(f"{path} holds other files. Choose a new or empty folder for --out.")


@contextmanager
def claim(path: Path, config: dict[str, Any]) -> Iterator[None]:
    """Hold a folder that is new, empty or this same run's, against other processes."""
    check_same(path, config["identity"])
    check_writable(path)
    path.mkdir(parents=True, exist_ok=True)
    try:
        with filelock.FileLock(path / _LOCK, blocking=False):
            check_same(path, config["identity"])
            if not (path / "config.json").exists():
                write_config(path, config)
            remove_partials(path)
            yield
    except filelock.Timeout:
        raise InputError(f"Another process is writing to {path}. Wait for it, or choose another --out.") from None
