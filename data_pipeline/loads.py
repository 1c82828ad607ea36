"""Invents loads that are not target appliances, to be added to training windows.

A few training houses hold few of the world's ovens, dryers and irons. Without invented loads, a model attributes every
load that it has never seen to the most similar appliance that it knows.

A load is either a block of constant power, or a thermostat, which warms up and then switches on and off in a cycle.
"""

import numpy as np
from jaxtyping import Float, Int

_THERMOSTAT_CHANCE = 0.5
# Each pair is the lowest and the highest value that is drawn.
_POWER_RANGE_W = (200, 5000)
_BLOCK_DURATION_RANGE_S = (16, 8000)
_THERMOSTAT_DURATION_RANGE_S = (800, 4800)
_WARM_UP_RANGE_S = (0, 800)
_CYCLE_RANGE_S = (24, 640)
_DUTY_RANGE = (0.15, 0.7)


def _log_uniform(rng: np.random.Generator, low: float, high: float, count: int) -> Float[np.ndarray, "count"]:
    return np.exp(rng.uniform(np.log(low), np.log(high), count))


def _time_on_s(
    elapsed_s: Float[np.ndarray, "times"], warm_up_s: float, cycle_s: float, duty: float
) -> Float[np.ndarray, "times"]:
    """Return how long a load has been on in all, at each time since its start.

    It is on throughout its warm-up, and after that for the share `duty` of every cycle.
    """
    whole_cycles, into_cycle_s = np.divmod(np.maximum(elapsed_s - warm_up_s, 0), cycle_s)
    in_warm_up_s = np.minimum(elapsed_s, warm_up_s)
    in_whole_cycles_s = whole_cycles * cycle_s * duty
    in_last_cycle_s = np.minimum(into_cycle_s, cycle_s * duty)
    return in_warm_up_s + in_whole_cycles_s + in_last_cycle_s


def invented_loads(
    rng: np.random.Generator, counts: Int[np.ndarray, "windows"], length: int, period_s: float
) -> Float[np.ndarray, "windows length"]:
    """Return the power, in watts, of `counts[i]` random loads in each window `i` of `length` samples.

    A sample is the mean power over its period, so a load has the same energy at any period.
    """
    total = int(counts.sum())
    window = np.repeat(np.arange(len(counts)), counts)
    is_thermostat = rng.random(total) < _THERMOSTAT_CHANCE
    power_w = _log_uniform(rng, *_POWER_RANGE_W, total)
    start_s = rng.uniform(0, length * period_s, total)
    thermostat_duration_s = rng.uniform(*_THERMOSTAT_DURATION_RANGE_S, total)
    block_duration_s = _log_uniform(rng, *_BLOCK_DURATION_RANGE_S, total)
    duration_s = np.where(is_thermostat, thermostat_duration_s, block_duration_s)
    warm_up_s = rng.uniform(*_WARM_UP_RANGE_S, total)
    cycle_s = _log_uniform(rng, *_CYCLE_RANGE_S, total)
    # A block is a thermostat that is on for all of its cycle.
    duty = np.where(is_thermostat, rng.uniform(*_DUTY_RANGE, total), 1)

    watts = np.zeros((len(counts), length), np.float32)
    for load in range(total):
        first_sample = int(start_s[load] // period_s)
        last_sample = int((start_s[load] + duration_s[load]) // period_s)
        end_sample = min(last_sample + 1, length)
        sample_edges_s = np.arange(first_sample, end_sample + 1) * period_s
        elapsed_s = np.clip(sample_edges_s - start_s[load], 0, duration_s[load])
        on_s = _time_on_s(elapsed_s, warm_up_s[load], cycle_s[load], duty[load])
        watts[window[load], first_sample:end_sample] += np.diff(on_s) * (power_w[load] / period_s)
    return watts
