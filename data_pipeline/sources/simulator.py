"""A simulated household, with five metered appliances, unmetered loads, noise and outages.

This module decides when each load is used, and `programmes` decides what it draws.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from jaxtyping import Float

from data_pipeline.appliances import APPLIANCES
from data_pipeline.conversions import DAY_S, HOUR_S
from data_pipeline.sources.programmes import Programmes, Stage, power_by_second

# All the loads that no plug measures are added up under this name.
_UNMETERED = "unmetered"

# A use starts around its usual hour, with this standard deviation, and never after the last hour here.
_START_STD_HOURS = 1
_LAST_START_HOUR = 23.9
# The power of the lights is drawn around these values once a day.
_MAIN_LIGHTS_W = 130
_LAMPS_W = 45
# Every load wavers by this share of its power, and the mains meter adds noise of its own.
_LOAD_NOISE_SHARE = 0.008
_METER_NOISE_W = 2
_DAILY_OUTAGE_CHANCE = 0.2
_OUTAGE_RANGE_S = (600, 5400)


@dataclass(frozen=True)
class Habit:
    """When a household uses one load."""

    load: str
    """The appliance's name, or `unmetered`."""
    draw_programme: Callable[[], list[Stage]]
    chance_by_hour: dict[float, float]
    """The chance, on each day, of a use that starts around each of these hours."""


class Household:
    """One simulated house. The same number and seed always give the same readings."""

    def __init__(self, number: int, seed: int) -> None:
        self._rng = np.random.default_rng([seed, number])
        self._programmes = Programmes(self._rng)
        # These hold the power of each load for today and tomorrow, because a use may run past midnight.
        self._load_w = {name: np.zeros(2 * DAY_S) for name in (*APPLIANCES, _UNMETERED)}
        self._next_fridge_cycle_s = 0

    def _todays_habits(self) -> list[Habit]:
        loads = self._programmes
        main_lights = partial(loads.switched, seconds=9000, watts=loads.about(_MAIN_LIGHTS_W))
        lamps = partial(loads.switched, seconds=6000, watts=loads.about(_LAMPS_W))
        return [
            Habit("washing_machine", loads.washing_machine, {10: 0.7}),
            Habit("dishwasher", loads.dishwasher, {20.5: 0.8}),
            Habit("microwave", loads.microwave, {8: 0.6, 12.5: 0.8, 18.5: 0.8, 21: 0.4}),
            Habit("kettle", loads.kettle, {7: 0.9, 10: 0.7, 13: 0.7, 16: 0.7, 19: 0.7, 22: 0.5}),
            Habit(_UNMETERED, loads.oven, {18: 0.4}),
            Habit(_UNMETERED, loads.shower, {7: 0.3}),
            Habit(_UNMETERED, loads.toaster, {7.5: 0.5}),
            Habit(_UNMETERED, main_lights, {7: 0.5, 18: 0.9}),
            Habit(_UNMETERED, lamps, {17: 0.9, 20: 0.9}),
        ]

    def _use(self, load: str, start_s: int, programme: list[Stage]) -> int:
        """Run a programme from this second of the day, unless its appliance is in use. Return when it ends."""
        programme_w = power_by_second(programme)
        end_s = start_s + len(programme_w)
        load_w = self._load_w[load][start_s:end_s]
        if load == _UNMETERED or not load_w.any():
            load_w += programme_w
        return end_s

    def _plan_today(self) -> None:
        """Add all the uses that start today to the loads."""
        while self._next_fridge_cycle_s < DAY_S:
            self._next_fridge_cycle_s = self._use("fridge", self._next_fridge_cycle_s, self._programmes.fridge())
        for habit in self._todays_habits():
            for usual_hour, chance in habit.chance_by_hour.items():
                if self._rng.random() < chance:
                    hour = np.clip(self._rng.normal(usual_hour, _START_STD_HOURS), 0, _LAST_START_HOUR)
                    self._use(habit.load, int(hour * HOUR_S), habit.draw_programme())

    def _measure_today(self) -> dict[str, np.ndarray]:
        """Return what the mains meter and the plugs read today."""
        today_w = {}
        for load, watts in self._load_w.items():
            today_w[load] = watts[:DAY_S] * self._rng.normal(1, _LOAD_NOISE_SHARE, DAY_S)
        aggregate_w = self._programmes.rated_w["base_load"] + sum(today_w.values())
        aggregate_w = aggregate_w + self._rng.normal(0, _METER_NOISE_W, DAY_S)
        if self._rng.random() < _DAILY_OUTAGE_CHANCE:
            outage_start_s = self._rng.integers(DAY_S)
            outage_end_s = outage_start_s + self._rng.integers(*_OUTAGE_RANGE_S)
            aggregate_w[outage_start_s:outage_end_s] = np.nan
        return {"aggregate": aggregate_w} | {name: today_w[name] for name in APPLIANCES}

    def _move_to_tomorrow(self) -> None:
        self._load_w = {load: np.r_[watts[DAY_S:], np.zeros(DAY_S)] for load, watts in self._load_w.items()}
        self._next_fridge_cycle_s -= DAY_S

    def days(self) -> Iterator[dict[str, Float[np.ndarray, "seconds"]]]:
        """Yield one day after another, without end, as the watts at each second of `aggregate` and of each appliance.

        The aggregate is NaN during an outage of the meter.
        """
        while True:
            self._plan_today()
            yield self._measure_today()
            self._move_to_tomorrow()
