"""Counts what was left out of a table, and writes the notes that tell the user so."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from data_pipeline.errors import InputError

_MAX_LISTED = 12


def quoted(text: str, max_length: int = 60) -> str:
    """Return the start of a user's text in quotes, with any control characters escaped, for use in a message."""
    return repr(text[:max_length])


def listed(names: Sequence[str]) -> str:
    """Return the first few names in quotes, with commas between them."""
    items = [quoted(name) for name in names[:_MAX_LISTED]]
    if len(names) > _MAX_LISTED:
        items.append("...")
    return ", ".join(items)


def counted(count: int | np.integer, template: str) -> list[str]:
    """Return a list with one note, such as `3 rows were merged`, or an empty list if the count is 0.

    In the template, `{s}` and `{was}` become singular or plural to suit the count.
    """
    if count == 0:
        return []
    plural_ending, verb = ("", "was") if count == 1 else ("s", "were")
    text = template.replace("{s}", plural_ending).replace("{was}", verb)
    return [f"{count:,} {text}"]


class Fault(NamedTuple):
    """A reason for leaving a row or a reading out.

    A table is refused if more than `max_count` of its rows, and more than `max_share` of them, have the fault.
    """

    note: str
    """A template for `counted`."""
    max_share: float = 1.0
    remedy: str = ""
    max_count: int = 10


NO_READING = Fault(
    "line{s} held no readable time or {was} torn", max_share=0.05, remedy="Write every row as the first ones are."
)
CROWDED = Fault(
    "line{s} had more cells than the header",
    max_share=0.0,
    remedy="If numbers hold commas, save the file with semicolons.",
    max_count=2,
)
BLANK = Fault("reading{s} {was} blank or unavailable")
PLACEHOLDER = Fault("reading{s} {was} a placeholder", max_share=0.2, remedy="Leave a missing reading blank.")
NO_NUMBER = Fault("reading{s} {was} no readable number", max_share=0.05, remedy="Write all the numbers one way.")
OVERFLOW = Fault("reading{s} {was} a register's overflow", max_share=0.05, remedy="Leave a missing reading blank.")
LATE = Fault("reading{s} came late or again")


@dataclass
class Tally:
    """The faults among the rows of a table, or of one of its columns."""

    subject: str = ""
    """The column's heading. It is empty for faults of whole rows."""
    rows: int = 0
    """The number of rows that were looked at."""
    counts: Counter[Fault] = field(default_factory=Counter)
    first_places: dict[Fault, str] = field(default_factory=dict)

    def add(self, fault: Fault, count: int | np.integer, place: str, text: str = "") -> None:
        """Count more rows with a fault. `place` and `text` say where the first of them is, and what it holds."""
        self.counts[fault] += int(count)
        if text:
            place = f"{place}: {quoted(text)}"
        self.first_places.setdefault(fault, place)

    def note(self, fault: Fault, outcome: str = ", and {was} left out") -> str:
        """Return the note on a fault that has occurred, which points to its first place."""
        (note,) = counted(self.counts[fault], f"{fault.note}{outcome}.")
        if self.subject:
            note = f"In {quoted(self.subject)}, {note}"
        return f"{note} The first is {self.first_places[fault]}."

    def notes(self) -> list[str]:
        """Return a note on each fault that has occurred."""
        return [self.note(fault) for fault in self.counts]

    def check(self, tolerated: Sequence[Fault] = ()) -> None:
        """Raise an InputError if too many rows have any fault that is not tolerated."""
        for fault, count in self.counts.items():
            if fault in tolerated or count <= fault.max_share * self.rows:
                continue
            # In a very short table, a fault in most rows is too much even if those are few.
            is_most_rows = count > self.rows / 2 and fault.max_share < 1
            if count > fault.max_count or is_most_rows:
                note = self.note(fault, outcome="")
                raise InputError(f"too many of its {self.rows:,} rows cannot be used. {note} {fault.remedy}")
