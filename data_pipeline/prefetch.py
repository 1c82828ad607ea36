"""Batches made ahead of their use, on host threads."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Job = TypeVar("Job")
Made = TypeVar("Made")


def prefetch(
    make: Callable[[Job], Made], jobs: Iterable[Job], depth: int = 2, threads: int = 1
) -> Generator[Made, None, None]:
    """`map(make, jobs)`, at most `depth` results ahead. Closing the generator ends the threads."""
    with ThreadPoolExecutor(threads, thread_name_prefix="nilm-prefetch") as pool:
        pending: deque[Future[Made]] = deque()
        for job in jobs:
            pending.append(pool.submit(make, job))
            if len(pending) > depth:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
