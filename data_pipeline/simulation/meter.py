"""What real meters do to the power that they measure."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from data_pipeline.simulation.programme import Draws, Programme

# The times between the readings that make one sample. Those from `MIN_SPOT_S` on may be of one instant each.
READING_PERIODS_S = (1, 2, 6, 8, 10, 15, 30, 60)
MIN_SPOT_S = 6
SPOT_CHANCE = 0.7
# A slow logger keeps one value for several samples: their mean, or the first of them.
HELD_CHANCE = 0.45
HELD_PERIOD_CHANCES_S = {12: 1, 15: 1, 20: 2, 25: 1, 30: 4, 33: 1}
HOLDS_FIRST_CHANCE = 0.3
# A meter that only has a current clamp reads apparent power, to which motors add more than their watts.
APPARENT_CHANCE = 0.35
MAX_MOTOR_VAR_PER_W = 1.3
MAX_BASE_VAR = 150
ROUNDING_CHANCES = {1: 0.9, 10: 0.07, 100: 0.03}
GAIN_LOG_STD = 0.04
# The mains meter may see a step up to this much sooner or later than a plug does.
MAX_LAG_S = 8
LAG_CHANCE = 0.5


@dataclass(frozen=True)
class Meter:
    """A mains meter whose readings are resampled to one sample every `period_s`. By default it is perfect."""

    period_s: float
    reading_s: float = 1
    """The time between two readings."""
    is_spot: bool = False
    """Whether a reading is the power at one instant, and not the mean since the last."""
    held_s: float = 0
    """The time between the values that its logger keeps, if that is longer than a sample."""
    holds_first: bool = False
    """Whether such a value is the first sample of its time, and not their mean."""
    motor_var_per_w: float = 0
    """The reactive power of a motor, for a meter that reads apparent power."""
    base_var: float = 0
    """The reactive power of the base load, for such a meter."""
    rounding_w: float = 1
    gain: float = 1
    """The error of the meter's calibration against the plugs'."""
    lag_samples: float = 0
    """How much later a plug sees a step, between -1 and 1."""

    @classmethod
    def draw(cls, draws: Draws, period_s: float) -> "Meter":
        """A random meter, of those that can give samples of this period."""
        periods_s = [reading_s for reading_s in READING_PERIODS_S if reading_s <= period_s]
        reading_s = periods_s[draws.count(0, len(periods_s) - 1)]
        is_apparent = draws.chance(APPARENT_CHANCE)
        lag_s = draws.between(-MAX_LAG_S, MAX_LAG_S) if draws.chance(LAG_CHANCE) else 0
        return cls(
            period_s=period_s,
            reading_s=reading_s,
            is_spot=draws.chance(SPOT_CHANCE) and reading_s >= MIN_SPOT_S,
            held_s=draws.choose(HELD_PERIOD_CHANCES_S) if draws.chance(HELD_CHANCE) else 0,
            holds_first=draws.chance(HOLDS_FIRST_CHANCE),
            motor_var_per_w=is_apparent * draws.between(0, MAX_MOTOR_VAR_PER_W),
            base_var=is_apparent * draws.between(0, MAX_BASE_VAR),
            rounding_w=draws.choose(ROUNDING_CHANCES),
            gain=draws.factor(GAIN_LOG_STD),
            lag_samples=lag_s / max(period_s, MAX_LAG_S),
        )

    def sample(self, programme: Programme, edges_s: Float[np.ndarray, "times"]) -> Float[np.ndarray, "times-1"]:
        """A programme's samples between these evenly spaced times. Spot readings miss what happens between them."""
        if not self.is_spot:
            return programme.mean_w(edges_s)
        readings_per_sample = max(round(self.period_s / self.reading_s), 1)
        step_s = (edges_s[1] - edges_s[0]) / readings_per_sample
        times_s = edges_s[0] + step_s * np.arange(readings_per_sample * (len(edges_s) - 1))
        return programme.spot_w(times_s).reshape(-1, readings_per_sample).sum(axis=1) / readings_per_sample

    def at_the_plug(self, mains_w: Float[np.ndarray, "samples"]) -> Float[np.ndarray, "samples"]:
        """What a load's own plug reads, whose clock is not the mains meter's."""
        if not self.lag_samples:
            return mains_w
        samples = np.arange(len(mains_w), dtype=float)
        return np.interp(samples - self.lag_samples, samples, mains_w)

    def hold(self, watts: Float[np.ndarray, "*loads samples"]) -> Float[np.ndarray, "*loads samples"]:
        """The samples that a slow logger's values give, each of which holds until the next."""
        samples_per_reading = self.held_s / self.period_s
        if samples_per_reading <= 1:
            return watts
        reading_of_sample = (np.arange(watts.shape[-1]) / samples_per_reading).astype(int)
        first_samples = np.flatnonzero(np.diff(reading_of_sample, prepend=-1))
        counts = np.diff(first_samples, append=watts.shape[-1])
        if self.holds_first:
            readings_w = watts[..., first_samples]
        else:
            readings_w = np.add.reduceat(watts, first_samples, axis=-1) / counts
        return np.repeat(readings_w, counts, axis=-1)

    def read(
        self, active_w: Float[np.ndarray, "samples"], motor_w: Float[np.ndarray, "samples"]
    ) -> Float[np.ndarray, "samples"]:
        """What the meter reports of a home's active power, of which `motor_w` goes to motors."""
        reactive_var = self.base_var + self.motor_var_per_w * motor_w
        reported_w = self.gain * self.hold(np.sqrt(active_w**2 + reactive_var**2))
        return self.rounding_w * np.rint(reported_w / self.rounding_w)
