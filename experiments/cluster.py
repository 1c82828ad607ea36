"""Running independent jobs, either one after another or on a Dask cluster."""

from collections.abc import Callable, Sequence
from contextlib import chdir
from pathlib import Path

from data_pipeline.errors import InputError
from data_pipeline.progress import Progress, silent

type Job[Result] = Callable[[Progress], Result]

_CONNECT_TIMEOUT_S = 10


def each_of[Result](jobs: Sequence[Job[Result]], cluster: str | None, progress: Progress) -> list[Result | InputError]:
    """Run the jobs, and return each one's result or its error. A job that fails stops no other.

    `cluster` is the address of a Dask scheduler. Without one, the jobs run in this process.
    """
    if cluster is None:
        return [_attempt(job, progress) for job in jobs]
    return _on_cluster(jobs, cluster, progress)


def all_of[Result](jobs: Sequence[Job[Result]], cluster: str | None, progress: Progress) -> list[Result]:
    """Run the jobs, and return their results. Errors are raised together, once every job has had its turn."""
    results, messages = [], []
    for outcome in each_of(jobs, cluster, progress):
        if isinstance(outcome, InputError):
            messages.append(str(outcome))
        else:
            results.append(outcome)
    if messages:
        raise InputError("\n".join(dict.fromkeys(messages)))
    return results


def _attempt[Result](job: Job[Result], progress: Progress) -> Result | InputError:
    try:
        return job(progress)
    except (InputError, OSError) as error:
        return InputError(str(error))


def _on_worker[Result](job: Job[Result], client_folder: Path) -> Result | InputError:
    """A worker runs the job in the client's current folder, so that relative paths mean the same on both."""
    with chdir(client_folder):
        return _attempt(job, silent)


def _on_cluster[Result](jobs: Sequence[Job[Result]], address: str, progress: Progress) -> list[Result | InputError]:
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise InputError('--cluster needs Dask. Install it with: pip install "nilmjax[dask]"') from None
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
    except OSError, ValueError:
        raise InputError(f"No Dask scheduler answers at {address}. Check the address.") from None

    with client, progress("Working on the cluster", len(jobs)) as advance:
        futures = [client.submit(_on_worker, job, Path.cwd(), pure=False) for job in jobs]
        for _ in as_completed(futures, loop=client.loop):
            advance(1)
        outcomes: list[Result | InputError] = []
        for future in futures:
            # A future fails if its job raised an unexpected error, or killed the workers that it ran on.
            if future.status == "error":
                outcomes.append(InputError(f"A task failed: {future.exception()!r}"))
            else:
                outcomes.append(future.result())
        return outcomes
