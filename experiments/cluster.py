"""Independent pieces of work, one after another or on a Dask cluster."""

from collections.abc import Callable, Sequence
from contextlib import chdir
from pathlib import Path
from typing import TypeVar

from data_pipeline.errors import InputError
from experiments.engine.compiling import keep_compilations, keeps_compilations
from experiments.progress import Progress, silent

Result = TypeVar("Result")
Work = Callable[[Progress], Result]


def _attempt(work: Work[Result], progress: Progress) -> Result | InputError:
    try:
        return work(progress)
    except (InputError, OSError) as error:
        return InputError(str(error))


def _on_worker(work: Work[Result], folder: Path, client_keeps_compilations: bool) -> Result | InputError:
    """Relative paths must mean there what they mean to the client."""
    if client_keeps_compilations:
        keep_compilations()
    with chdir(folder):
        return _attempt(work, silent)


def each_of(works: Sequence[Work[Result]], cluster: str | None, progress: Progress) -> list[Result | InputError]:
    """Every piece's result, or its error. A piece that fails, or that kills its workers, stops no other."""
    if cluster is None:
        return [_attempt(work, progress) for work in works]
    try:
        from distributed import Client, as_completed
    except ImportError:
        raise InputError('--cluster needs Dask. Install it with: pip install "nilmjax[dask]"') from None
    try:
        client = Client(cluster, timeout=10, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(f"No Dask scheduler answers at {cluster}. Check the address.") from None
    with client, progress("Working on the cluster", len(works)) as advance:
        futures = [client.submit(_on_worker, work, Path.cwd(), keeps_compilations(), pure=False) for work in works]
        for _ in as_completed(futures, loop=client.loop):
            advance(1)
        return [InputError(f"A task failed: {f.exception()!r}") if f.status == "error" else f.result() for f in futures]


def all_of(works: Sequence[Work[Result]], cluster: str | None, progress: Progress) -> list[Result]:
    """Raises the errors together, once every piece has had its turn."""
    results = each_of(works, cluster, progress)
    if errors := [str(result) for result in results if isinstance(result, InputError)]:
        raise InputError("\n".join(dict.fromkeys(errors)))
    return results  # type: ignore[return-value]
