"""One training window while it is being put together."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from data_pipeline.simulation.meter import Meter
from data_pipeline.simulation.programme import Programme

# A load's power up to this level is taken for its motor, and the rest for its heater.
MOTOR_W = 250


class Variation(NamedTuple):
    """How a donor is changed into another appliance of its kind."""

    speed: float = 1
    motor_gain: float = 1
    heater_gain: float = 1
    mains_gain: float = 1
    """How much more the mains meter reads than the load's plug does."""


@dataclass
class Scene:
    """The loads of one window, in watts, which are added in place."""

    meter: Meter
    total_w: Float[np.ndarray, "length"]
    appliance_w: Float[np.ndarray, "appliances length"]
    """The labels, which are what each target appliance's own plug would read."""
    known: Bool[np.ndarray, "appliances length"]

    @property
    def duration_s(self) -> float:
        return len(self.total_w) * self.meter.period_s

    def add(self, use: Programme, start_s: float, variation: Variation, column: int | None, is_resampled: bool) -> None:
        """Add a use that begins at this time, which may lie outside the window.

        With a `column`, the use is that target appliance's.
        """
        period_s = self.meter.period_s
        end_s = start_s + use.duration_s / variation.speed
        # One sample more at either end gives room for the lag of the plug.
        first = max(math.floor(start_s / period_s) - 1, 0)
        stop = min(math.ceil(end_s / period_s) + 1, len(self.total_w))
        if first >= stop:
            return

        edges_s = (np.arange(first, stop + 1) * period_s - start_s) * variation.speed
        watts = use.spot_w(edges_s[:-1]) if is_resampled else self.meter.sample(use, edges_s)
        motor_w = np.minimum(watts, MOTOR_W)
        watts = variation.motor_gain * motor_w + variation.heater_gain * (watts - motor_w)
        self.total_w[first:stop] += variation.mains_gain * watts
        if column is not None:
            self.appliance_w[column, first:stop] += self.meter.at_the_plug(watts)

    def is_idle(self, column: int, start_s: float, end_s: float) -> bool:
        """Whether a target appliance draws nothing between these times."""
        first, last = (max(int(seconds / self.meter.period_s), 0) for seconds in (start_s, end_s))
        return not self.appliance_w[column, first : last + 1].any()

    def remove(self, column: int) -> None:
        """Take a target appliance out of the window."""
        self.total_w -= self.appliance_w[column]
        self.appliance_w[column] = 0

    def measured(self) -> tuple[Float[np.ndarray, "length"], Float[np.ndarray, "appliances length"]]:
        """The aggregate as the meter reports it, and the labels, which are NaN where they are unknown."""
        motor_w = np.minimum(self.appliance_w, MOTOR_W).sum(axis=0)
        aggregate_w = self.meter.read(np.maximum(self.total_w, 0), motor_w)
        return aggregate_w, np.where(self.known, self.meter.hold(self.appliance_w), np.nan)
