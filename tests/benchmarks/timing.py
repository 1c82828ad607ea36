"""Rivals timed in turn, so that a noisy machine slows them alike."""

import statistics
import subprocess
import sys
import time

# A process inherits its parent's peak, so a small parent stands between.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def race(works, rounds, warm_up=1):
    """Median seconds of each."""
    seconds = [[] for _ in works]
    for _ in range(rounds + warm_up):
        for times, work in zip(seconds, works, strict=True):
            began = time.perf_counter()
            work()
            times.append(time.perf_counter() - began)
    return [statistics.median(times[warm_up:]) for times in seconds]


def python(*arguments, stdin=None):
    """Runs a new Python process. Returns its peak resident memory in GB."""
    command = [sys.executable, "-S", "-c", MEASURE, sys.executable, *map(str, arguments)]
    return int(subprocess.run(command, stdin=stdin, capture_output=True, check=True).stdout) / 1e6


def nilm(*arguments, stdin=None):
    return python("-m", "experiments.cli.main", *arguments, stdin=stdin)


def row(work, ours_s, peer, peer_s, more=""):
    """The ratio is the peer's time over ours."""
    ours, theirs = (f"{s * 1000:,.0f}" if s > 0.1 else f"{s * 1000:.3g}" for s in (ours_s, peer_s))
    print(f"| {work} | {ours} | {peer} | {theirs} | {peer_s / ours_s:.2f} | {more} |", flush=True)
