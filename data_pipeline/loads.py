"""Invented loads that are no target appliance: plain blocks, and thermostats that cycle."""

import numpy as np


def _log_uniform(rng: np.random.Generator, low: float, high: float, count: int) -> np.ndarray:
    return np.exp(rng.uniform(np.log(low), np.log(high), count))


def invented_loads(rng: np.random.Generator, counts: np.ndarray, length: int, period_s: float) -> np.ndarray:
    """[windows, length] watts, with `counts` loads in each window.

    A few training houses hold few of the world's ovens, dryers and irons. Without these, a model gives every load
    that it has never seen to the nearest appliance that it knows.
    """
    watts, total = np.zeros((len(counts), length), np.float32), int(counts.sum())
    cycling = rng.random(total) < 0.5
    loads = zip(
        np.repeat(np.arange(len(counts)), counts),
        _log_uniform(rng, 200, 5000, total),
        rng.uniform(0, length * period_s, total),
        np.where(cycling, rng.uniform(800, 4800, total), _log_uniform(rng, 16, 8000, total)),
        rng.uniform(0, 800, total),
        _log_uniform(rng, 24, 640, total),
        np.where(cycling, rng.uniform(0.15, 0.7, total), 1),
        strict=True,
    )
    for window, power_w, start_s, lasts_s, warming_s, cycle_s, duty in loads:
        first, stop = int(start_s // period_s), min(int((start_s + lasts_s) // period_s) + 1, length)
        elapsed_s = np.clip(np.arange(first, stop + 1) * period_s - start_s, 0, lasts_s)
        cycles, into_s = np.divmod(np.maximum(elapsed_s - warming_s, 0), cycle_s)
        on_s = np.minimum(elapsed_s, warming_s) + cycles * cycle_s * duty + np.minimum(into_s, cycle_s * duty)
        watts[window, first:stop] += np.diff(on_s) * (power_w / period_s)
    return watts
