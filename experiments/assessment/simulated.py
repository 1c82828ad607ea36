"""Scores in simulated homes, which meter all nine appliances and are known to lack some."""

from itertools import islice

import numpy as np
import pandas as pd

from data_pipeline.appliances import SIMULATED_APPLIANCES
from data_pipeline.hold import Channel
from data_pipeline.recording import Recording
from data_pipeline.resample import to_recording
from data_pipeline.simulation.household import Household
from experiments.assessment.accuracy import accuracy
from experiments.assessment.energy import kwh_per_day
from experiments.assessment.estimates import estimate
from experiments.inference.model import Model

DAYS = 7
SEED = 0
# What each home lacks. It has all the other appliances, and every home has a fridge.
EUROPEAN_HOMES = (
    ("car_charger", "heating_cooling", "electric_shower"),
    ("car_charger", "heating_cooling", "dishwasher"),
    ("car_charger", "tumble_dryer", "microwave"),
    ("heating_cooling", "tumble_dryer", "washing_machine"),
    ("electric_shower", "dishwasher", "kettle"),
    ("car_charger", "heating_cooling", "tumble_dryer", "microwave"),
)
AMERICAN_HOMES = (
    ("electric_shower", "kettle", "car_charger"),
    ("electric_shower", "kettle", "washing_machine", "tumble_dryer"),
)


def simulated_home(number: int, period_s: float) -> Recording:
    """One of the homes, as means over a whole number of seconds. An appliance that it lacks is unknown throughout."""
    absent = (EUROPEAN_HOMES + AMERICAN_HOMES)[number]
    present = [name for name in SIMULATED_APPLIANCES if name not in absent]
    household = Household(number, SEED, american=number >= len(EUROPEAN_HOMES), metered=present, absent=absent)
    days_w: dict[str, list[np.ndarray]] = {name: [] for name in ("aggregate", *present)}
    for day_w in islice(household.days(), DAYS):
        for name, watts in day_w.items():
            days_w[name].append(watts.reshape(-1, round(period_s)).mean(axis=1))

    meters_w = {name: np.concatenate(days, dtype=np.float32) for name, days in days_w.items()}
    bins = np.arange(len(meters_w["aggregate"]))
    plugs = {name: Channel(bins, watts) for name, watts in meters_w.items()}
    aggregate = plugs.pop("aggregate")
    return to_recording(f"simulated/{number}", period_s, aggregate, plugs).with_appliances(SIMULATED_APPLIANCES)


def simulated_scores(model: Model) -> pd.DataFrame:
    """Rows of `appliance`, `metric` and `value`.

    An appliance has its `mae` and `f1` in the homes that have it, and its `kwh_per_day` in those that lack it.
    """
    scaling = model.task.scaling
    home_count = len(EUROPEAN_HOMES + AMERICAN_HOMES)
    homes = [estimate(model, simulated_home(number, scaling.period_s)) for number in range(home_count)]
    records = []
    for name in scaling.appliances:
        lacking = [home for home in homes if name not in home.truth.metered()]
        if lacking:
            records.append({"appliance": name, "metric": "kwh_per_day", "value": kwh_per_day(lacking, name)})
    return pd.concat([accuracy(homes, scaling.thresholds_w), pd.DataFrame(records)])
