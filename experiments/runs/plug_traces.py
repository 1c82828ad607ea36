"""The plug traces of a run, as `--traces` names them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from data_pipeline import selection
from data_pipeline.errors import InputError
from data_pipeline.meters.options import Reading
from data_pipeline.notes import Note, NoteKind
from data_pipeline.recording import Recording
from data_pipeline.sources import traces
from data_pipeline.sources.house import House
from experiments.storage.table_files import path_text


@dataclass(frozen=True)
class PlugTraces:
    """What a plan knows of its traces. Their samples may fill a gigabyte, so they are read only when needed."""

    plugs: Sequence[House]
    """The plugs that have valid readings."""
    fingerprint: str
    notes: Sequence[str]
    """Which traces these are, what was left out of them, and the credits that their licences ask for."""

    @classmethod
    def survey(cls, folders: Sequence[Path], reading: Reading) -> Self:
        """Read the plugs in these folders, one at a time."""
        plugs: list[House] = []
        reading_notes: list[str] = []

        def recordings() -> Iterator[Recording]:
            for plug in traces.find_traces(folders, reading):
                recording = traces.load_trace(plug)
                reading_notes.extend(f"{plug.name}: {note}" for note in recording.notes)
                if len(recording) == 0:
                    reading_notes.append(f"{plug.name} has no valid reading, and is left out.")
                    continue
                plugs.append(plug)
                yield recording

        fingerprint = selection.fingerprint(recordings())
        if not plugs:
            raise InputError("No plug in --traces has a valid reading. Choose other folders, or leave the flag out.")
        counts = ", ".join(f"{count} {kind}" for kind, count in Counter(map(traces.kind, plugs)).items())
        summary = f"Trained with the plug traces of {', '.join(map(path_text, folders))}: {counts}."
        credit_notes = [Note(text, NoteKind.CREDIT) for text in traces.credits_of(plugs)]
        return cls(plugs, fingerprint, [summary, *reading_notes, *credit_notes])

    @property
    def kinds(self) -> list[str]:
        """The kinds of appliance that the plugs measure, each once."""
        return list(dict.fromkeys(map(traces.kind, self.plugs)))

    def read(self) -> list[Recording]:
        """A recording for each plug."""
        recordings = [traces.load_trace(plug) for plug in self.plugs]
        if selection.fingerprint(recordings) != self.fingerprint:
            raise InputError(
                "The traces' files have changed since the command began. Restore them, or run it with a new --out."
            )
        return recordings
