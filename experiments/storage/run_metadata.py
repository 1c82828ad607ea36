"""A run's `config.json` as typed values. No other module knows how that file is laid out."""

import json
import subprocess
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, Self

from data_pipeline import selection
from data_pipeline.choices import Fridges, Labels, UkdaleMains
from data_pipeline.meters.options import Reading
from data_pipeline.notes import Note, NoteKind, kinds_of, without_repeats
from data_pipeline.recording import Recording
from experiments.formats import FORMAT

_PACKAGES = ("nilmjax", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy", "pandas")


@dataclass(frozen=True, kw_only=True)
class RunIdentity:
    """Everything that decides a run's results. Two commands with the same identity are the same run."""

    model: str
    appliances: list[str]
    thresholds_w: list[float]
    settings: dict[str, Any]
    """The model's settings, as `experiments.formats.identifying_settings` gives them."""
    members: list[dict[str, Any]]
    """Each member's seed, the name of its variant, and the hyperparameters in which it differs from `settings`."""
    data: dict[str, str]
    """A fingerprint of the samples in each split, and of the plug traces if the run has any."""
    labels: Labels
    edges: Literal["pad", "drop"]
    trace_gradients: bool
    fine_tune: str | None = None
    """A digest of the weights that training started from, unless it started from random ones."""
    evaluation: bool = False
    """Whether the run only scores another run's model."""
    adaptation: dict[str, Any] | None = None
    """If an evaluation adapts the model to each house, the settings for that, and what its `fridges` stand for."""

    @property
    def seeds(self) -> set[int]:
        return {member["seed"] for member in self.members}

    def to_json(self) -> dict[str, Any]:
        """The identity as it is stored. A table names its runs' folders by a digest of this, so it must not change."""
        stored = asdict(self)
        if self.fine_tune is None:
            del stored["fine_tune"]
        if not self.evaluation:
            del stored["evaluation"]
        if self.adaptation is None:
            del stored["adaptation"]
        return stored

    def differences(self, other: Self) -> list[str]:
        """The names of the fields in which the two differ."""
        # A stored identity has been through JSON, which turns tuples into lists.
        ours, theirs = json.loads(json.dumps([asdict(self), asdict(other)]))
        return [name for name in ours if ours[name] != theirs[name]]


@dataclass(frozen=True)
class HouseSpan:
    """The stretch of one house that a split holds, from `first_ms` up to `end_ms`. `days` leaves out the gaps."""

    house: str
    first_ms: int
    end_ms: int
    samples: int
    days: float

    @classmethod
    def of(cls, recording: Recording) -> Self:
        house, first_ms, end_ms = selection.span(recording)
        return cls(house, first_ms, end_ms, samples=len(recording), days=round(recording.days, 2))

    def to_json(self) -> dict[str, Any]:
        return {"span": [self.house, self.first_ms, self.end_ms], "samples": self.samples, "days": self.days}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        house, first_ms, end_ms = stored["span"]
        return cls(house, first_ms, end_ms, stored["samples"], stored["days"])


def _installed_versions() -> dict[str, str]:
    return {name: version(name) for name in _PACKAGES}


def _git_commit() -> str | None:
    """The commit of nilmjax's source, if it runs from a git checkout."""
    source = Path(__file__).parents[2]
    if not (source / ".git").exists():
        return None
    command = ["git", "-C", str(source), "describe", "--always", "--dirty", "--abbrev=40"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except OSError, subprocess.CalledProcessError:
        return None


@dataclass(frozen=True, kw_only=True)
class RunMetadata:
    """What a run records about itself: how it was started, on which samples, and what to tell its readers."""

    command: dict[str, Any]
    """The flags of the command that began the run."""
    identity: RunIdentity
    settings: dict[str, Any]
    """All of the model's settings."""
    data: list[Path]
    """Where the data lay. The list is empty for the embedded simulated houses."""
    period_s: float
    splits: dict[str, list[HouseSpan]]
    """The houses and times in "train", "val" and "test"."""
    fine_tuned_from: Path | None = None
    """The run whose weights this one started from."""
    notes: list[str]
    """What a reader of the run's scores must be told."""
    model_notes: list[str]
    """Those of the notes that hold wherever the model is used, and not only for these scores."""
    begun_in_format: int = field(default_factory=lambda: FORMAT)
    """The format of the release that began the run. It stays the same when a later release resumes the run."""
    versions: dict[str, str] = field(default_factory=_installed_versions)
    commit: str | None = field(default_factory=_git_commit)

    @property
    def reading(self) -> Reading:
        """How the run read its meters' tables."""
        return Reading(**self.command["reading"])

    @property
    def ukdale_mains(self) -> UkdaleMains:
        """Which of UK-DALE's aggregates a training run read."""
        return self.command["ukdale_mains"]

    @property
    def fridges(self) -> Fridges:
        """What `fridge` stood for in a training run. A run from before the flag existed read one plug."""
        return self.command.get("fridges", "one")

    @property
    def training_houses(self) -> list[str]:
        """The houses and ranges of a training run, as `--train` takes them."""
        return self.command["train"]

    @property
    def started_from_shipped_weights(self) -> bool:
        return self.command["fine_tune"] == "shipped"

    def with_notes(self, notes: Sequence[str], model_notes: Sequence[str] = ()) -> Self:
        """A copy with these notes added. No note is held twice."""
        return replace(
            self,
            notes=without_repeats([*self.notes, *notes]),
            model_notes=without_repeats([*self.model_notes, *model_notes]),
        )

    def to_json(self) -> dict[str, Any]:
        """The contents of `config.json`. Notes are plain strings there, and `note_kinds` gives their kinds."""
        splits = {}
        for split, spans in self.splits.items():
            splits[split] = [span.to_json() for span in spans]
        return {
            "format": FORMAT,
            "begun_in_format": self.begun_in_format,
            "versions": self.versions,
            "commit": self.commit,
            "command": self.command,
            "identity": self.identity.to_json(),
            "settings": self.settings,
            "data": [str(path) for path in self.data],
            "period_s": self.period_s,
            "splits": splits,
            "fine_tuned_from": str(self.fine_tuned_from) if self.fine_tuned_from else None,
            "model_notes": self.model_notes,
            "notes": self.notes,
            "note_kinds": {note: sorted(kinds_of(note)) for note in self.model_notes + self.notes if kinds_of(note)},
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """Read the contents of a `config.json` of today's format. `migration.upgrade_config` converts older ones."""

        def with_kinds(text: str) -> Note:
            kinds = stored["note_kinds"].get(text, [])
            return Note(text, *map(NoteKind, kinds))

        splits = {}
        for split, spans in stored["splits"].items():
            splits[split] = [HouseSpan.from_json(span) for span in spans]
        return cls(
            command=stored["command"],
            identity=RunIdentity(**stored["identity"]),
            settings=stored["settings"],
            data=[Path(path) for path in stored["data"]],
            period_s=stored["period_s"],
            splits=splits,
            fine_tuned_from=Path(stored["fine_tuned_from"]) if stored["fine_tuned_from"] else None,
            notes=[with_kinds(text) for text in stored["notes"]],
            model_notes=[with_kinds(text) for text in stored["model_notes"]],
            begun_in_format=stored["begun_in_format"],
            versions=stored["versions"],
            commit=stored["commit"],
        )
