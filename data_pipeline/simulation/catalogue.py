"""Every kind of load that the simulator knows, with how common it is and when it is used."""

from collections.abc import Callable
from dataclasses import dataclass

from data_pipeline.simulation import climate, kitchen, laundry, other_loads
from data_pipeline.simulation.programme import Draws, Programme

# The hours of the day around which uses start.
_ANY_TIME = tuple(range(0, 24, 2))
_DAYTIME = (8, 10, 13, 16, 19, 21)
_MEALS = (8, 12.5, 18, 19)
_MORNING_AND_EVENING = (7, 19)
_EVENING = (17, 19, 21)
_NIGHT = (0.5, 1, 22)


@dataclass(frozen=True)
class Load:
    """One kind of load. The shares are rough figures, and the rate is that of a busy day."""

    programme: Callable[[Draws, Draws, bool], Programme]
    european_share: float
    """The share of European homes that have it."""
    american_share: float
    uses_per_day: float | None = None
    """None stands for a load that runs all day, and whose programme is at least a day long."""
    hours: tuple[float, ...] = _ANY_TIME

    def share(self, american: bool) -> float:
        return self.american_share if american else self.european_share


LOADS = {
    "fridge": Load(kitchen.fridge, 1, 1),
    "washing_machine": Load(laundry.washing_machine, 1, 1, 0.9, _DAYTIME),
    "dishwasher": Load(kitchen.dishwasher, 0.9, 0.9, 0.9, (9, 13.5, 20, 22)),
    "microwave": Load(kitchen.microwave, 0.9, 1, 3, _MEALS),
    "kettle": Load(kitchen.kettle, 1, 0.15, 4, _DAYTIME),
    "tumble_dryer": Load(laundry.tumble_dryer, 0.5, 0.8, 0.7, _DAYTIME),
    "car_charger": Load(other_loads.car_charger, 0.15, 0.2, 0.7, _NIGHT),
    "electric_shower": Load(climate.electric_shower, 0.35, 0, 1.2, _MORNING_AND_EVENING),
    "heating_cooling": Load(climate.heating_cooling, 0.22, 0.5),
    "oven": Load(kitchen.oven, 0.8, 0.7, 0.7, _MEALS),
    "hob": Load(kitchen.hob, 0.5, 0.6, 0.9, _MEALS),
    "toaster": Load(kitchen.toaster, 0.8, 0.7, 0.8, _MEALS),
    "coffee_maker": Load(kitchen.coffee_maker, 0.2, 0.5, 1, _DAYTIME),
    "iron": Load(laundry.iron, 0.7, 0.4, 0.3, _DAYTIME),
    "space_heater": Load(climate.space_heater, 0.2, 0.2, 1, _MORNING_AND_EVENING),
    "storage_heater": Load(climate.storage_heater, 0.05, 0.02, 1, _NIGHT),
    "water_heater": Load(climate.water_heater, 0.25, 0.4, 1.5),
    "boiler": Load(climate.boiler, 0.5, 0.3, 1.5, _MORNING_AND_EVENING),
    "socket_charger": Load(other_loads.socket_charger, 0.06, 0.08, 0.7, _NIGHT),
    "lamp": Load(other_loads.lamp, 1, 1, 7, (7, *_EVENING)),
    "television": Load(other_loads.television, 0.9, 0.9, 1.3, _EVENING),
    "computer": Load(other_loads.computer, 0.6, 0.6, 1.2, _DAYTIME),
    "vacuum_cleaner": Load(other_loads.vacuum_cleaner, 1, 1, 0.3, _DAYTIME),
    "hair_dryer": Load(other_loads.hair_dryer, 0.6, 0.6, 0.5, _MORNING_AND_EVENING),
    "pump": Load(other_loads.pump, 0.08, 0.2, 1),
    "unknown_load": Load(other_loads.unknown_load, 1, 1, 1),
    "drifting_load": Load(other_loads.drifting_load, 0.3, 0.3, 2),
}
_NUMBERS = {kind: number for number, kind in enumerate(LOADS)}
_MAKE_STREAM, _USE_STREAM = range(2)


def programme(kind: str, make: int, use: int, american: bool) -> Programme:
    """One use of one appliance. The same numbers always give the same programme."""
    make_draws = Draws(_MAKE_STREAM, _NUMBERS[kind], make)
    use_draws = Draws(_USE_STREAM, _NUMBERS[kind], make, use)
    return LOADS[kind].programme(make_draws, use_draws, american)
