"""Each appliance's estimated energy beside the truth and the stated range, pooled over some homes."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from experiments.assessment.estimates import Estimated
from experiments.assessment.totals import kwh, totals
from experiments.inference import ranges
from experiments.runs.targets import metered_in

# The homes of REFIT and UK-DALE have neither, so whatever these get is a false alarm.
LACKED = ("car_charger", "heating_cooling")


def _totals_with_ranges(home: Estimated, thresholds_w: Mapping[str, float]) -> pd.DataFrame:
    """The home's totals with `low_kwh` and `high_kwh`, which are NaN if the model has no ranges."""
    rows = totals(home, thresholds_w)
    estimated_kwh, doubt_kwh, days = rows[["kwh", "doubt_kwh", "days"]].to_numpy().T
    scale = np.nan if home.range_scale is None else home.range_scale
    low_kwh, high_kwh = ranges.energy_range(estimated_kwh, doubt_kwh, days, scale)
    return rows.assign(low_kwh=low_kwh, high_kwh=high_kwh)


def energy(homes: Sequence[Estimated], thresholds_w: Mapping[str, float]) -> pd.DataFrame:
    """Rows of `appliance`, `metric` and `value` for the metered appliances.

    The metrics are `true_kwh`, `standby_kwh`, `kwh`, `error_percent`, `low_kwh`, `high_kwh` and `in_range`, which is 1
    or 0. One that is undefined is NaN.
    """
    rows = pd.concat([_totals_with_ranges(home, thresholds_w) for home in homes]).drop(columns=["days", "doubt_kwh"])
    table = rows.groupby("appliance", sort=False).sum(min_count=1)
    true_kwh = table["true_kwh"]
    table["error_percent"] = 100 * (table["kwh"] - true_kwh) / true_kwh.where(true_kwh > 0)
    is_in_range = true_kwh.between(table["low_kwh"], table["high_kwh"])
    table["in_range"] = is_in_range.astype(float).where(table["low_kwh"].notna())
    return table.reset_index().melt("appliance", var_name="metric")


def kwh_per_day(homes: Sequence[Estimated], appliance: str) -> float:
    """The energy that an appliance is given on an average day in these homes."""
    total_kwh = 0.0
    for home in homes:
        column = home.truth.appliances.index(appliance)
        total_kwh += kwh(home.appliance_w[:, column], home.truth.period_s)
    return total_kwh / sum(home.truth.days for home in homes)


def false_energy(homes: Sequence[Estimated]) -> pd.DataFrame:
    """Rows of `appliance`, `metric` and `value`, with the `kwh_per_day` of each of `LACKED` that no home meters."""
    metered = metered_in([home.truth for home in homes])
    records = [(name, "kwh_per_day", kwh_per_day(homes, name)) for name in LACKED if name not in metered]
    return pd.DataFrame(records, columns=["appliance", "metric", "value"])
