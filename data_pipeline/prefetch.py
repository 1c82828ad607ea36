"""Makes batches on background threads, while the previous ones are in use."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor


def prefetch[Job, Result](
    make: Callable[[Job], Result], jobs: Iterable[Job], depth: int = 2, threads: int = 1
) -> Generator[Result]:
    """Yield `make(job)` for each job in order, and work on up to `depth` later jobs in the meantime.

    An error in `make` is raised when its result is due. Closing the generator ends the threads.
    """
    with ThreadPoolExecutor(threads, thread_name_prefix="nilm-prefetch") as pool:
        pending: deque[Future[Result]] = deque()
        for job in jobs:
            pending.append(pool.submit(make, job))
            if len(pending) > depth:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
