"""Counts of what was left out of a table, and the words for them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from data_pipeline.errors import InputError

_MAX_LISTED = 12


def listed(names: Sequence[str]) -> str:
    quoted = [repr(name[:60]) for name in names[:_MAX_LISTED]]
    return ", ".join([*quoted, "..."] if len(names) > _MAX_LISTED else quoted)


def counted(count: int, what: str) -> list[str]:
    """A note such as `3 rows were ...`, or none. `{s}` and `{was}` follow the count."""
    text = what.replace("{s}", "" if count == 1 else "s").replace("{was}", "was" if count == 1 else "were")
    return [f"{count:,} {text}"] if count else []


class Fault(NamedTuple):
    """A table is refused if more than `max_count` rows, and more than `max_share` of them, have this fault."""

    note: str
    max_share: float = 1.0
    remedy: str = ""
    max_count: int = 10


NO_READING = Fault("line{s} held no readable time or {was} torn", 0.05, "Write every row as the first ones are.")
CROWDED = Fault(
    "line{s} had more cells than the header",
    0.0,
    "If numbers hold commas, save the file with semicolons.",
    max_count=2,
)
BLANK = Fault("reading{s} {was} blank or unavailable")
PLACEHOLDER = Fault("reading{s} {was} a placeholder", 0.2, "Leave a missing reading blank.")
NO_NUMBER = Fault("reading{s} {was} no readable number", 0.05, "Write all the numbers one way.")
OVERFLOW = Fault("reading{s} {was} a register's overflow", 0.05, "Leave a missing reading blank.")
LATE = Fault("reading{s} came late or again")


@dataclass
class Tally:
    """The faults among some rows, with the place of the first of each kind. `subject` is their column, if any."""

    subject: str = ""
    rows: int = 0
    counts: Counter[Fault] = field(default_factory=Counter)
    firsts: dict[Fault, str] = field(default_factory=dict)

    def add(self, fault: Fault, count: int | np.integer, place: str, text: str = "") -> None:
        self.counts[fault] += int(count)
        self.firsts.setdefault(fault, f"{place}: {text[:60]!r}" if text else place)

    def note(self, fault: Fault, outcome: str = ", and {was} left out") -> str:
        (note,) = counted(self.counts[fault], f"{fault.note}{outcome}.")
        subject = f"In {self.subject[:60]!r}, " if self.subject else ""
        return f"{subject}{note} The first is {self.firsts[fault]}."

    def notes(self) -> list[str]:
        return [self.note(fault) for fault in self.counts]

    def check(self, tolerated: Sequence[Fault] = ()) -> None:
        for fault, count in self.counts.items():
            is_many = count > fault.max_count or (2 * count > self.rows and fault.max_share < 1)
            if is_many and count > fault.max_share * self.rows and fault not in tolerated:
                note = self.note(fault, outcome="")
                raise InputError(f"too many of its {self.rows:,} rows cannot be used. {note} {fault.remedy}")
