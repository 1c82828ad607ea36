"""How a download tells its caller how far it has got."""

from collections.abc import Callable
from contextlib import AbstractContextManager

Progress = Callable[[str, float], AbstractContextManager[Callable[[float], None]]]
"""`with progress(description, total) as advance:` surrounds a piece of work, which calls `advance(amount)`."""
