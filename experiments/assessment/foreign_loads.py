"""Loads that test a model's robustness. Augmentation must not use them.

Each is a function from Unix time in seconds to watts.
"""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float

from data_pipeline.conversions import DAY_S, HOUR_S

Series = Float[np.ndarray, "samples"]

_MINUTE_S = 60
_NOISE_SEED = 0


def square_cycle(time_s: Series) -> Series:
    """1.9 kW for 20 minutes in every 50."""
    is_on = time_s % (50 * _MINUTE_S) < 20 * _MINUTE_S
    return 1900.0 * is_on


def sawtooth(time_s: Series) -> Series:
    """A ramp from 0 to 6.5 kW over 45 minutes, which starts every two hours."""
    ramp_share = time_s % (2 * HOUR_S) / (45 * _MINUTE_S)
    return np.where(ramp_share < 1, 6500 * ramp_share, 0)


def slow_sine(time_s: Series) -> Series:
    """A swing from 0 to 1.2 kW and back, every three hours."""
    return 600 * (1 - np.cos(2 * np.pi * time_s / (3 * HOUR_S)))


def white_noise(time_s: Series) -> Series:
    """500 W, with a standard deviation of 100 W from sample to sample."""
    return np.random.default_rng(_NOISE_SEED).normal(500, 100, len(time_s))


def nightly_block(time_s: Series) -> Series:
    """2.2 kW for nine hours from 22:00 UTC."""
    is_on = (time_s - 22 * HOUR_S) % DAY_S < 9 * HOUR_S
    return 2200.0 * is_on


FOREIGN_LOADS: dict[str, Callable[[Series], Series]] = {
    "square 1.9 kW": square_cycle,
    "sawtooth 6.5 kW": sawtooth,
    "sine 1.2 kW": slow_sine,
    "noise 500 ± 100 W": white_noise,
    "nightly 2.2 kW": nightly_block,
}
