"""How long work tells its caller where it is. The command line draws bars from this."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

Advance = Callable[[float], None]
Progress = Callable[[str, float], AbstractContextManager[Advance]]
"""`with progress(description, total) as advance:` brackets one piece of work."""


def ignore(amount: float) -> None:
    pass


@contextmanager
def silent(description: str, total: float) -> Iterator[Advance]:
    yield ignore
