"""How long-running work reports its progress. The command line draws bars from these reports."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

Advance = Callable[[float], None]
"""`advance(amount)` reports that this much more of the total is done."""
Progress = Callable[[str, float], AbstractContextManager[Advance]]
"""`with progress(description, total) as advance:` surrounds one piece of work."""


def ignore(amount: float) -> None:
    """An `Advance` that reports nothing."""


@contextmanager
def silent(description: str, total: float) -> Iterator[Advance]:
    """A `Progress` that reports nothing. It is the default in Python."""
    yield ignore
