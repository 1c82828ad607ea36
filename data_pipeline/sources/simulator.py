"""A simulated household: five metered appliances, unmetered loads, noise and outages."""

from collections.abc import Callable, Iterator

import numpy as np

from data_pipeline.appliances import APPLIANCES

DAY_S = 86_400
Stages = list[tuple[float, float]]
"""One use of an appliance, as (seconds, watts) stages."""


class Household:
    """Ratings and habits are drawn once per house, so houses differ as real ones do."""

    def __init__(self, number: int, seed: int) -> None:
        self._rng = np.random.default_rng([seed, number])
        ranges = {
            "base": (50, 160),
            "fridge": (70, 120),
            "washer": (1850, 2200),
            "dishwasher": (1900, 2300),
            "microwave": (1050, 1450),
            "kettle": (2450, 3000),
            "oven": (1500, 2400),
            "shower": (7000, 8500),
        }
        self._rated_w = {name: self._rng.uniform(*bounds) for name, bounds in ranges.items()}
        self._fridge_on_s, self._fridge_off_s = self._rng.uniform(800, 1400), self._rng.uniform(1400, 2400)

    def _about(self, value: float, spread: float = 0.2) -> float:
        return value * self._rng.uniform(1 - spread, 1 + spread)

    def _fridge(self) -> Stages:
        watts, on_s = self._rated_w["fridge"], self._about(self._fridge_on_s)
        cooling = [(3, 5 * watts), (0.2 * on_s, 1.1 * watts), (0.8 * on_s, watts)]
        return [*cooling, (self._about(self._fridge_off_s), 0)]

    def _washer(self) -> Stages:
        def tumble(turns: int) -> Stages:
            return [stage for _ in range(turns) for stage in [(self._about(20), self._about(180, 0.4)), (8, 25)]]

        heat = (self._about(900, 0.4), self._rated_w["washer"])
        return [(120, 25), *tumble(12), heat, *tumble(int(self._rng.integers(60, 110))), (self._about(420), 480)]

    def _dishwasher(self) -> Stages:
        heater_w, pump_w = self._rated_w["dishwasher"], self._about(85)
        stages = [(500, pump_w), (900, heater_w), (1500, pump_w), (120, 15), (750, heater_w), (400, pump_w)]
        return [(self._about(seconds), watts) for seconds, watts in stages]

    def _oven(self) -> Stages:
        watts = self._rated_w["oven"]
        return [
            (self._about(500), watts),
            *[(self._about(170), 40), (self._about(70), watts)] * self._rng.integers(4, 10),
        ]

    def _steady(self, seconds: float, watts: float, spread: float = 0.5) -> Callable[[], Stages]:
        return lambda: [(self._about(seconds, spread), self._about(watts, 0.03))]

    def _habits(self) -> list[tuple[str, Callable[[], Stages], list[tuple[float, float]]]]:
        """Each load, one use of it, and the hours around which it is used, with their chances."""
        kettle = self._steady(150, self._rated_w["kettle"])
        microwave = self._steady(170, self._rated_w["microwave"], 0.7)
        return [
            ("washing_machine", self._washer, [(10, 0.7)]),
            ("dishwasher", self._dishwasher, [(20.5, 0.8)]),
            ("microwave", microwave, [(8, 0.6), (12.5, 0.8), (18.5, 0.8), (21, 0.4)]),
            ("kettle", kettle, [(7, 0.9), (10, 0.7), (13, 0.7), (16, 0.7), (19, 0.7), (22, 0.5)]),
            ("unmetered", self._oven, [(18, 0.4)]),
            ("unmetered", self._steady(360, self._rated_w["shower"]), [(7, 0.3)]),
            ("unmetered", self._steady(140, 850), [(7.5, 0.5)]),
            ("unmetered", self._steady(9000, self._about(130)), [(7, 0.5), (18, 0.9)]),
            ("unmetered", self._steady(6000, self._about(45)), [(17, 0.9), (20, 0.9)]),
        ]

    def _trace(self, stages: Stages) -> np.ndarray:
        seconds, watts = np.array(stages).T
        return np.repeat(watts, seconds.astype(int))

    def days(self) -> Iterator[dict[str, np.ndarray]]:
        """Day after day of watts at each second: `aggregate`, NaN during an outage, and each appliance."""
        rng, fridge_s = self._rng, 0
        loads = {name: np.zeros(2 * DAY_S) for name in (*APPLIANCES, "unmetered")}

        def use(name: str, start_s: int, stages: Stages) -> int:
            trace = self._trace(stages)
            span = loads[name][start_s : start_s + len(trace)]
            if name == "unmetered" or not span.any():
                span += trace
            return start_s + len(trace)

        while True:
            while fridge_s < DAY_S:
                fridge_s = use("fridge", fridge_s, self._fridge())
            for name, stages, chances in self._habits():
                for hour, chance in chances:
                    if rng.random() < chance:
                        use(name, int(np.clip(rng.normal(hour, 1), 0, 23.9) * 3600), stages())
            today = {name: watts[:DAY_S] * rng.normal(1, 0.008, DAY_S) for name, watts in loads.items()}
            aggregate_w = self._rated_w["base"] + sum(today.values()) + rng.normal(0, 2, DAY_S)
            if rng.random() < 0.2:
                start_s = rng.integers(DAY_S)
                aggregate_w[start_s : start_s + rng.integers(600, 5400)] = np.nan
            yield {"aggregate": aggregate_w} | {name: today[name] for name in APPLIANCES}
            loads = {name: np.r_[watts[DAY_S:], np.zeros(DAY_S)] for name, watts in loads.items()}
            fridge_s -= DAY_S
