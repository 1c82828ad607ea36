"""The few words by which a figure says that its result is less than the real thing."""

from collections.abc import Sequence

from data_pipeline.notes import NoteKind, kinds_of

_LABELS = {NoteKind.SIMULATED: "simulated data", NoteKind.EXCERPT: "excerpt", NoteKind.REDUCED_BUDGET: "reduced budget"}


def among(notes: Sequence[str]) -> list[str]:
    """The labels that a figure must carry if its page has these notes."""
    return [label for kind, label in _LABELS.items() if kind in kinds_of(*notes)]
