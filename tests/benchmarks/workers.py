"""Processes that compile side by side, and then take turns alone on the device to be timed."""

import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import suppress
from threading import BrokenBarrierError

# A process that is still compiling after this long no longer holds the others up.
MAX_WAIT_S = 240


def _work(prepare, compiled, device):
    """`prepare()` compiles, and returns a function for each name that runs the work and gives its figure."""
    try:
        measures = prepare()
    finally:
        with suppress(BrokenBarrierError):
            compiled.wait(MAX_WAIT_S)
    figures = {}
    with device:
        for name, measure in measures.items():
            figures[name] = measure()
            print(f"{name}: {figures[name]:.4g}", file=sys.stderr, flush=True)
    return figures


def side_by_side(preparations):
    """All the figures, by name. A process that fails costs only its own, and is reported."""
    # Each JAX process would otherwise take three quarters of the device's memory at its start.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    spawn, count, figures = multiprocessing.get_context("spawn"), len(preparations), {}
    with spawn.Manager() as manager, ProcessPoolExecutor(count, spawn, max_tasks_per_child=1) as pool:
        compiled, device = manager.Barrier(count), manager.Lock()
        jobs = {pool.submit(_work, prepare, compiled, device): prepare for prepare in preparations}
        for job in as_completed(jobs):
            if job.exception():
                print(f"{jobs[job]} failed: {job.exception().__cause__ or job.exception()}", file=sys.stderr)
            else:
                figures |= job.result()
    return figures
