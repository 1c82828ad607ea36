"""What each load of a simulated household draws during one use.

A *programme* is a list of stages of constant power. The ratings are drawn once for each house, so that houses differ as
real ones do, and the durations are drawn anew for each use. Any change to the order of the random draws changes every
simulated house.
"""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

# Each house's ratings are drawn uniformly from these ranges.
_RATING_RANGES_W = {
    "base_load": (50, 160),
    "fridge": (70, 120),
    "washing_machine": (1850, 2200),
    "dishwasher": (1900, 2300),
    "microwave": (1050, 1450),
    "kettle": (2450, 3000),
    "oven": (1500, 2400),
    "shower": (7000, 8500),
}
_FRIDGE_ON_RANGE_S = (800, 1400)
_FRIDGE_OFF_RANGE_S = (1400, 2400)

# A spread is the largest share by which a value varies from one use to the next.
_USUAL_SPREAD = 0.2
_WIDE_SPREAD = 0.4
_SWITCHED_POWER_SPREAD = 0.03

# A compressor starts with a surge of several times its rating, and then draws a little more until it has warmed up.
_SURGE_FACTOR = 5
_WARM_UP_FACTOR = 1.1
_WARM_UP_SHARE = 0.2

_DRUM_TURNS_BEFORE_HEATING = 12
_DRUM_TURNS_AFTER_HEATING_RANGE = (60, 110)
_DISHWASHER_PUMP_W = 85
_OVEN_CYCLES_RANGE = (4, 10)


@dataclass(frozen=True)
class Stage:
    """A stretch of constant power."""

    seconds: float
    watts: float


def power_by_second(programme: list[Stage]) -> Float[np.ndarray, "seconds"]:
    """Return a programme's power, in watts, at each second."""
    watts = np.array([stage.watts for stage in programme], np.float64)
    return np.repeat(watts, [int(stage.seconds) for stage in programme])


class Programmes:
    """The loads of one house. Each method that is named after a load draws the programme of one use."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self.rated_w = {name: rng.uniform(low, high) for name, (low, high) in _RATING_RANGES_W.items()}
        self._fridge_on_s = rng.uniform(*_FRIDGE_ON_RANGE_S)
        self._fridge_off_s = rng.uniform(*_FRIDGE_OFF_RANGE_S)

    def about(self, value: float, spread: float = _USUAL_SPREAD) -> float:
        """Return the value, changed at random by a share of up to `spread`."""
        return value * self._rng.uniform(1 - spread, 1 + spread)

    def fridge(self) -> list[Stage]:
        """Draw one cycle of the compressor, with the rest that follows it."""
        rated_w = self.rated_w["fridge"]
        on_s = self.about(self._fridge_on_s)
        surge = Stage(seconds=3, watts=_SURGE_FACTOR * rated_w)
        warm_up = Stage(seconds=_WARM_UP_SHARE * on_s, watts=_WARM_UP_FACTOR * rated_w)
        cooling = Stage(seconds=(1 - _WARM_UP_SHARE) * on_s, watts=rated_w)
        rest = Stage(seconds=self.about(self._fridge_off_s), watts=0)
        return [surge, warm_up, cooling, rest]

    def _drum_turns(self, count: int) -> list[Stage]:
        stages = []
        for _ in range(count):
            turn = Stage(seconds=self.about(20), watts=self.about(180, _WIDE_SPREAD))
            pause = Stage(seconds=8, watts=25)
            stages += [turn, pause]
        return stages

    def washing_machine(self) -> list[Stage]:
        """Draw a wash, which fills, soaks, heats, washes and spins."""
        filling = Stage(seconds=120, watts=25)
        heating = Stage(seconds=self.about(900, _WIDE_SPREAD), watts=self.rated_w["washing_machine"])
        soaking = self._drum_turns(_DRUM_TURNS_BEFORE_HEATING)
        washing = self._drum_turns(int(self._rng.integers(*_DRUM_TURNS_AFTER_HEATING_RANGE)))
        spinning = Stage(seconds=self.about(420), watts=480)
        return [filling, *soaking, heating, *washing, spinning]

    def dishwasher(self) -> list[Stage]:
        """Draw a programme that heats twice, once to wash and once to rinse."""
        heater_w = self.rated_w["dishwasher"]
        pump_w = self.about(_DISHWASHER_PUMP_W)
        prewash = Stage(seconds=self.about(500), watts=pump_w)
        wash_heating = Stage(seconds=self.about(900), watts=heater_w)
        wash = Stage(seconds=self.about(1500), watts=pump_w)
        draining = Stage(seconds=self.about(120), watts=15)
        rinse_heating = Stage(seconds=self.about(750), watts=heater_w)
        rinse = Stage(seconds=self.about(400), watts=pump_w)
        return [prewash, wash_heating, wash, draining, rinse_heating, rinse]

    def oven(self) -> list[Stage]:
        """Draw a use in which the oven warms up, and its thermostat then cycles."""
        heater_w = self.rated_w["oven"]
        warm_up = Stage(seconds=self.about(500), watts=heater_w)
        fan_alone = Stage(seconds=self.about(170), watts=40)
        reheating = Stage(seconds=self.about(70), watts=heater_w)
        cycles = int(self._rng.integers(*_OVEN_CYCLES_RANGE))
        return [warm_up] + [fan_alone, reheating] * cycles

    def switched(self, seconds: float, watts: float, duration_spread: float = 0.5) -> list[Stage]:
        """Draw a use of a load that is simply switched on, for about this long and at about this power."""
        return [Stage(seconds=self.about(seconds, duration_spread), watts=self.about(watts, _SWITCHED_POWER_SPREAD))]

    def kettle(self) -> list[Stage]:
        """Draw one boil."""
        return self.switched(seconds=150, watts=self.rated_w["kettle"])

    def microwave(self) -> list[Stage]:
        """Draw one use, whose duration varies more than a kettle's."""
        return self.switched(seconds=170, watts=self.rated_w["microwave"], duration_spread=0.7)

    def shower(self) -> list[Stage]:
        """Draw one use of an electric shower."""
        return self.switched(seconds=360, watts=self.rated_w["shower"])

    def toaster(self) -> list[Stage]:
        """Draw one use of a toaster, which is the same in every house."""
        return self.switched(seconds=140, watts=850)
