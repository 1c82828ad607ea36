"""A programme is a load's power during one use, as stages of constant power. These are the parts that make one."""

import math
import random
from bisect import bisect
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np
from jaxtyping import Float

MINUTE_S = 60
# A smooth curve is drawn as this many stages.
CURVE_STAGES = 12
# A wavering load has at most this many stages, which get longer if they must.
MAX_WAVERING_STAGES = 1200


class Draws:
    """A stream of random values."""

    def __init__(self, *seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        # Python's own generator is ten times as fast for a single value.
        self._uniform = random.Random(int(self.rng.integers(2**62))).random

    def between(self, low: float, high: float) -> float:
        """A value that is uniform between the two."""
        return low + (high - low) * self._uniform()

    def log_between(self, low: float, high: float) -> float:
        """A value whose logarithm is uniform, which suits a range that spans several factors of two."""
        return low * (high / low) ** self._uniform()

    def minutes(self, low: float, high: float) -> float:
        """A duration in seconds, log-uniform between these numbers of minutes."""
        return MINUTE_S * self.log_between(low, high)

    def chance(self, probability: float) -> bool:
        """True with this probability."""
        return self._uniform() < probability

    def count(self, low: int, high: int) -> int:
        """A whole number from `low` to `high`, both included."""
        return int(self.between(low, high + 1))

    def about(self, value: float, spread: float = 0.15) -> float:
        """The value, changed by a share of up to `spread`."""
        return value * self.between(1 - spread, 1 + spread)

    def choose[Choice](self, weights: Mapping[Choice, float]) -> Choice:
        """One of the keys, each with a probability in proportion to its weight."""
        totals = list(accumulate(weights.values()))
        return list(weights)[bisect(totals, self.between(0, totals[-1]))]

    def factor(self, log_std: float) -> float:
        """A log-normal factor whose median is 1."""
        return math.exp(log_std * self.rng.standard_normal())

    def factors(self, log_std: float, count: int) -> Float[np.ndarray, "count"]:
        """Log-normal factors whose median is 1."""
        return np.exp(log_std * self.rng.standard_normal(count))


@dataclass(frozen=True)
class Programme:
    """Stages of constant power, one after another. The load draws nothing before them or after them."""

    seconds: Float[np.ndarray, "stages"]
    watts: Float[np.ndarray, "stages"]

    @cached_property
    def edges_s(self) -> Float[np.ndarray, "edges"]:
        """When each stage begins, and when the last one ends."""
        return np.concatenate([[0], np.cumsum(self.seconds, dtype=np.float64)])

    @cached_property
    def _joules(self) -> Float[np.ndarray, "edges"]:
        """The energy that has been used at each edge."""
        return np.concatenate([[0], np.cumsum(self.seconds * self.watts, dtype=np.float64)])

    @cached_property
    def _padded_w(self) -> Float[np.ndarray, "padded_stages"]:
        return np.concatenate([[0], self.watts, [0]])

    @property
    def duration_s(self) -> float:
        return float(self.edges_s[-1])

    def mean_w(self, edges_s: Float[np.ndarray, "times"]) -> Float[np.ndarray, "times-1"]:
        """The mean power from each of these times to the next, so the energy is the same at any period."""
        joules = np.interp(edges_s, self.edges_s, self._joules)
        return (joules[1:] - joules[:-1]) / (edges_s[1:] - edges_s[:-1])

    def spot_w(self, times_s: Float[np.ndarray, "times"]) -> Float[np.ndarray, "times"]:
        """The power at each of these instants."""
        return self._padded_w[self.edges_s.searchsorted(times_s, "right")]

    def until(self, seconds: float) -> "Programme":
        """The programme, switched off after this time."""
        stages = self.edges_s[:-1].searchsorted(seconds)
        kept_s = np.minimum(self.seconds[:stages], seconds - self.edges_s[:stages])
        return Programme(kept_s, self.watts[:stages])

    def __add__(self, other: "Programme") -> "Programme":
        """Both programmes at once, from the same start."""
        edges_s = np.union1d(self.edges_s, other.edges_s)
        return Programme(np.diff(edges_s), self.spot_w(edges_s[:-1]) + other.spot_w(edges_s[:-1]))


def chain(*parts: Programme) -> Programme:
    """The programmes one after another."""
    return Programme(np.concatenate([part.seconds for part in parts]), np.concatenate([part.watts for part in parts]))


def steady(seconds: float, watts: float) -> Programme:
    """One stage."""
    return Programme(np.array([seconds], float), np.array([watts], float))


def settling(seconds: float, first_w: float, last_w: float, time_constant_s: float) -> Programme:
    """Power that starts at `first_w` and approaches `last_w` exponentially, as a motor's does while it warms up."""
    # The early stages are the shortest, because the power changes most there.
    edges_s = seconds * (np.arange(CURVE_STAGES + 1) / CURVE_STAGES) ** 2
    middles_s = (edges_s[:-1] + edges_s[1:]) / 2
    return Programme(np.diff(edges_s), last_w + (first_w - last_w) * np.exp(-middles_s / time_constant_s))


def ramp(seconds: float, first_w: float, last_w: float) -> Programme:
    """Power that changes at a constant rate."""
    return Programme(np.full(CURVE_STAGES, seconds / CURVE_STAGES), np.linspace(first_w, last_w, CURVE_STAGES))


def cycling(
    use: Draws,
    seconds: float,
    on: tuple[float, float],
    off: tuple[float, float],
    time_std: float = 0.1,
    power_std: float = 0.0,
) -> Programme:
    """A load that switches between two stages, each given as (seconds, watts), as under a thermostat.

    `time_std` and `power_std` are the standard deviations of the logarithms of each stage's duration and power.
    """
    (on_s, on_w), (off_s, off_w) = on, off
    cycles = math.ceil(seconds / (on_s + off_s)) + 1
    stage_s = np.tile([on_s, off_s], cycles) * use.factors(time_std, 2 * cycles)
    stage_w = np.tile([on_w, off_w], cycles) * use.factors(power_std, 2 * cycles)
    return Programme(stage_s, stage_w).until(seconds)


def wavering(use: Draws, seconds: float, watts: float, log_std: float, step_s: float, memory: int = 1) -> Programme:
    """Power that wanders around a level. It changes every `step_s`, and forgets its past after `memory` changes."""
    stages = min(math.ceil(seconds / step_s), MAX_WAVERING_STAGES)
    shocks = use.rng.standard_normal(stages + memory - 1)
    drift = np.convolve(shocks, np.ones(memory), "valid") / math.sqrt(memory)
    return Programme(np.full(stages, seconds / stages), watts * np.exp(log_std * drift))


def drifting(use: Draws, seconds: float, watts: float, turn_s: float) -> Programme:
    """Power that glides from 0 W through random levels up to `watts`, and turns about every `turn_s`."""
    # This import is slow, and every `nilm disaggregate` would pay for it.
    from scipy.interpolate import PchipInterpolator

    turns = max(round(seconds / turn_s), 2)
    turn_times_s = np.cumsum(use.factors(0.3, turns + 1))
    turn_times_s = seconds * (turn_times_s - turn_times_s[0]) / np.ptp(turn_times_s)
    # High and low levels alternate, and the low ones may or may not come near 0 W.
    highest_low = use.between(0.05, 0.9)
    is_high = np.arange(turns + 1) % 2 == 1
    levels = np.where(is_high, use.rng.uniform(highest_low, 1, turns + 1), use.rng.uniform(0, highest_low, turns + 1))
    levels[[0, -1]] = 0
    curve = PchipInterpolator(turn_times_s, watts * levels)
    stage_s = seconds / MAX_WAVERING_STAGES
    return Programme(np.full(MAX_WAVERING_STAGES, stage_s), curve(stage_s * (np.arange(MAX_WAVERING_STAGES) + 0.5)))


def element(use: Draws, seconds: float, watts: float) -> Programme:
    """A resistive heater, whose power follows the small changes in the mains voltage."""
    return wavering(use, seconds, use.about(watts, 0.02), log_std=0.005, step_s=30, memory=4)
