"""How far each appliance's energy moves when a foreign load is added to a home's aggregate."""

from dataclasses import replace

import numpy as np
import pandas as pd

from data_pipeline.recording import WEEK_DAYS, Recording
from experiments.assessment.energy import kwh_per_day
from experiments.assessment.estimates import estimate
from experiments.assessment.foreign_loads import FOREIGN_LOADS
from experiments.inference.model import Model

NO_LOAD = "none"
MAX_WEEKS = 4
# An appliance may move by the larger of these.
TOLERATED_SHARE = 0.15
TOLERATED_KWH_PER_DAY = 0.1
# A foreign load may rightly be taken for one of these.
EXEMPT = ("car_charger", "heating_cooling")


def is_long_enough(home: Recording) -> bool:
    """Whether the home has a week of samples. The days are rounded, so that a week with a few gaps counts."""
    return round(home.days) >= WEEK_DAYS


def is_tolerated(before: pd.Series, change: pd.Series) -> pd.Series:
    """Whether each change is small enough. Both arguments are in kWh a day."""
    return change.abs() <= np.maximum(TOLERATED_SHARE * before, TOLERATED_KWH_PER_DAY)


def _kwh_per_day(model: Model, home: Recording) -> pd.Series:
    estimated = [estimate(model, home)]
    return pd.Series({name: kwh_per_day(estimated, name) for name in home.appliances})


def _rows(load: str, metric: str, values: pd.Series) -> pd.DataFrame:
    return pd.DataFrame({"load": load, "appliance": values.index, "metric": metric, "value": values.to_numpy(float)})


def robustness(model: Model, home: Recording) -> pd.DataFrame:
    """Rows of `load`, `appliance`, `metric` and `value`, from at most `MAX_WEEKS` of the home.

    `NO_LOAD` has each appliance's `kwh_per_day`. Each foreign load has its `change_kwh_per_day` and, unless the
    appliance is exempt, `tolerated`, which is 1 or 0.
    """
    home = home.spread_weeks(MAX_WEEKS)
    middle_s = home.time_ms / 1000 + home.period_s / 2
    before = _kwh_per_day(model, home)
    frames = [_rows(NO_LOAD, "kwh_per_day", before)]
    for load, load_w in FOREIGN_LOADS.items():
        aggregate_w = (home.aggregate_w + load_w(middle_s)).astype(np.float32)
        change = _kwh_per_day(model, replace(home, aggregate_w=aggregate_w)) - before
        frames.append(_rows(load, "change_kwh_per_day", change))
        frames.append(_rows(load, "tolerated", is_tolerated(before, change).drop(list(EXEMPT))))
    return pd.concat(frames)
