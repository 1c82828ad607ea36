"""The `config.json` of an older release, brought to today's format in memory."""

import re
from typing import Any

from data_pipeline.notes import NoteKind
from experiments.formats import former_settings

_FIRST_WITH_NOTE_KINDS = 4

# Formats 1 to 3 stored a note's words alone. These patterns are how those releases worded each kind, so they must
# stay as they are when today's wording changes.
_OLD_WORDING = {
    NoteKind.SIMULATED: r"Simulated data: these numbers say nothing about real homes\.",
    NoteKind.REDUCED_BUDGET: r"Reduced budget: up to \d+ epochs.*",
    NoteKind.RECONSTRUCTION: r"\S+ is a reconstruction, not its authors' network\.",
    NoteKind.NOT_UNSEEN: r"Not a test on unseen (data|houses): .*",
    NoteKind.DEAD_OUTPUT: r"Dead output in .*",
}

# The flags that came after format 1, with the values that describe a run which did not have them.
_FORMER_FLAGS: dict[str, Any] = {"reading": {}, "ukdale_mains": "channel-1", "fine_tune": None}


def _old_note_kinds(notes: list[str]) -> dict[str, list[NoteKind]]:
    kinds = {}
    for note in notes:
        kinds[note] = [kind for kind, pattern in _OLD_WORDING.items() if re.fullmatch(pattern, note)]
    return kinds


def upgrade_config(stored: dict[str, Any]) -> dict[str, Any]:
    """The contents of a `config.json` of any released format, with every entry that today's format has."""
    if stored["format"] >= _FIRST_WITH_NOTE_KINDS:
        return stored
    identity = stored["identity"]
    # Formats 1 and 2 kept the settings in the identity alone, and format 1 had no fine-tuning. Up to format 3, the
    # folders that `evaluate` wrote had none of these four entries.
    missing: dict[str, Any] = {
        "settings": former_settings(identity["model"], stored_format=1) | identity["settings"],
        "fine_tuned_from": None,
        "data": [],
        "model_notes": [],
    }
    added = {
        "begun_in_format": stored["format"],
        "command": _FORMER_FLAGS | stored["command"],
        "note_kinds": _old_note_kinds(stored["notes"]),
    }
    return missing | stored | added
