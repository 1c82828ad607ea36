"""Notes are the sentences that go with a result, such as that its data were simulated.

Any string can be a note. A `Note` is a string that also has kinds. Code that treats some notes differently asks for
their kinds and never looks at their words, which may change and may quote a user's own text.
"""

from collections.abc import Iterable
from enum import StrEnum
from typing import Self


class NoteKind(StrEnum):
    """What a note is about. The values are stored in a run's `config.json`."""

    SIMULATED = "simulated"
    """The data come from the simulator, not from real homes."""
    EXCERPT = "excerpt"
    """Only a small part of the paper's training data was used."""
    REDUCED_BUDGET = "reduced_budget"
    """The model trained for fewer epochs or batches than its recipe has."""
    RECONSTRUCTION = "reconstruction"
    """The network was rebuilt from a description, and is not its authors' own."""
    NOT_UNSEEN = "not_unseen"
    """The model has learnt from some of the samples on which it is scored."""
    DEAD_OUTPUT = "dead_output"
    """One of the network's outputs stays at about 0 W."""
    CREDIT = "credit"
    """A data set's licence asks that these words go with whatever is made from it."""


class Note(str):
    """A note's text together with its kinds, such as `Note("Only 3 epochs.", NoteKind.REDUCED_BUDGET)`."""

    kinds: frozenset[NoteKind]

    def __new__(cls, text: str, *kinds: NoteKind) -> Self:
        note = super().__new__(cls, text)
        note.kinds = frozenset(kinds)
        return note


def kinds_of(*notes: str) -> frozenset[NoteKind]:
    """Every kind that any of the notes has. A plain string has none."""
    kinds: frozenset[NoteKind] = frozenset()
    for note in notes:
        if isinstance(note, Note):
            kinds |= note.kinds
    return kinds


def without_repeats(notes: Iterable[str]) -> list[str]:
    """The first of each note, in their order."""
    return list(dict.fromkeys(notes))
