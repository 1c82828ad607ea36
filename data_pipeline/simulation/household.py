"""A simulated household: which loads it has, when it uses them, and what its meters read at each second."""

import math
from collections.abc import Collection, Iterator

import numpy as np
from jaxtyping import Float

from data_pipeline.appliances import APPLIANCES
from data_pipeline.conversions import DAY_S, HOUR_S
from data_pipeline.simulation.catalogue import LOADS, programme
from data_pipeline.simulation.programme import Draws

# All the loads that no plug measures are added up under this name.
_UNMETERED = "unmetered"
# A household's appliances are numbered from here, far above the makes that augmentation trains on.
_MAKES_RANGE = (2**20, 2**40)
# The catalogue's rates are those of a busy day. An average day has this share of them.
_BUSYNESS = 0.7
# A use starts around one of its usual hours, with this standard deviation.
_START_STD_HOURS = 1
# No programme that starts today runs on past this many days.
_DAYS_AHEAD = 4
_BASE_LOAD_RANGE_W = (50, 200)
_METER_NOISE_W = 2
_DAILY_OUTAGE_CHANCE = 0.2
# No outage falls in a day's first hours, so that a simulation of a few hours is whole.
_OUTAGE_START_RANGE_S = (5 * HOUR_S, DAY_S)
_OUTAGE_RANGE_S = (600, 5400)


class Household:
    """One simulated house. The same number and seed always give the same readings.

    It has every load in `metered`, each with its own plug, and none of those in `absent`. Whether it has any other
    load is drawn by that load's share of homes.
    """

    def __init__(
        self,
        number: int,
        seed: int,
        american: bool = False,
        metered: Collection[str] = APPLIANCES,
        absent: Collection[str] = (),
    ) -> None:
        self._draws = Draws(seed, number)
        self._american = american
        self._metered = metered
        self.base_load_w = self._draws.between(*_BASE_LOAD_RANGE_W)
        self._makes = {
            kind: self._draws.count(*_MAKES_RANGE)
            for kind, load in LOADS.items()
            if kind in metered or (kind not in absent and self._draws.chance(load.share(american)))
        }
        self._uses_so_far = 0
        # These hold the power of each load from today on, and the second at which each is free for its next use.
        self._load_w = {name: np.zeros(_DAYS_AHEAD * DAY_S, np.float32) for name in (*metered, _UNMETERED)}
        self._free_from_s = dict.fromkeys(self._makes, 0)

    def _use(self, kind: str, start_s: int) -> None:
        """Use a load from this second of today, or as soon after it as the load is free."""
        start_s = max(start_s, self._free_from_s[kind])
        if start_s >= DAY_S:
            return
        self._uses_so_far += 1
        use = programme(kind, self._makes[kind], self._uses_so_far, self._american)
        seconds = math.ceil(use.duration_s)
        load_w = self._load_w[kind if kind in self._metered else _UNMETERED]
        load_w[start_s : start_s + seconds] += use.mean_w(np.arange(seconds + 1, dtype=float))
        self._free_from_s[kind] = start_s + seconds

    def _plan_today(self) -> None:
        """Add all the uses that start today to the loads."""
        rng = self._draws.rng
        for kind in self._makes:
            load = LOADS[kind]
            if load.uses_per_day is None:
                self._use(kind, start_s=0)
                continue
            usual_hours = rng.choice(load.hours, rng.poisson(_BUSYNESS * load.uses_per_day))
            for hour in np.sort(rng.normal(usual_hours, _START_STD_HOURS) % 24):
                self._use(kind, int(hour * HOUR_S))

    def _measure_today(self) -> dict[str, np.ndarray]:
        """Return what the mains meter and the plugs read today."""
        today_w = {name: watts[:DAY_S].astype(float) for name, watts in self._load_w.items()}
        aggregate_w = sum(today_w.values()) + self._draws.rng.normal(self.base_load_w, _METER_NOISE_W, DAY_S)
        if self._draws.chance(_DAILY_OUTAGE_CHANCE):
            outage_start_s = self._draws.count(*_OUTAGE_START_RANGE_S)
            aggregate_w[outage_start_s : outage_start_s + self._draws.count(*_OUTAGE_RANGE_S)] = np.nan
        return {"aggregate": aggregate_w} | {name: today_w[name] for name in self._metered}

    def _move_to_tomorrow(self) -> None:
        for watts in self._load_w.values():
            watts[:-DAY_S] = watts[DAY_S:]
            watts[-DAY_S:] = 0
        self._free_from_s = {kind: seconds - DAY_S for kind, seconds in self._free_from_s.items()}

    def days(self) -> Iterator[dict[str, Float[np.ndarray, "seconds"]]]:
        """Yield one day after another, without end, as the watts at each second of `aggregate` and of each plug.

        The aggregate is NaN during an outage of the meter.
        """
        while True:
            self._plan_today()
            yield self._measure_today()
            self._move_to_tomorrow()
