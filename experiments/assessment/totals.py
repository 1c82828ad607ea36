"""Each metered appliance's true and estimated energy, over the samples in which its plug is known."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
from jaxtyping import Float

from data_pipeline.augmentation.decomposition import without_standby
from data_pipeline.conversions import DAY_S, WATT_SECONDS_PER_KWH
from data_pipeline.labels import running_w
from experiments.assessment.estimates import Estimated


def kwh(watts: Float[np.ndarray, "samples"], period_s: float) -> float:
    """The energy of samples that each last `period_s`."""
    return float(watts.sum(dtype=np.float64)) * period_s / WATT_SECONDS_PER_KWH


def totals(home: Estimated, thresholds_w: Mapping[str, float], max_days: float = math.inf) -> pd.DataFrame:
    """A row for each metered appliance in each of the fewest equal stretches that last at most `max_days`.

    The columns are `appliance`, `days`, `true_kwh`, `standby_kwh`, `kwh` and `doubt_kwh`. A model gives a plug's
    standby draw to the base load, so `true_kwh` leaves it out.
    """
    truth, period_s = home.truth, home.truth.period_s
    stretch_count = max(math.ceil(truth.days / max_days), 1)
    stretches = np.array_split(np.arange(len(truth)), stretch_count)
    records = []
    for name in truth.metered():
        column = truth.appliances.index(name)
        plug_w = truth.appliance_w[:, column]
        true_w = without_standby(plug_w, float(running_w(np.array([thresholds_w[name]]))[0]))
        for stretch in stretches:
            rows = stretch[~np.isnan(plug_w[stretch])]
            if len(rows) == 0:
                continue
            record = {
                "appliance": name,
                "days": len(rows) * period_s / DAY_S,
                "true_kwh": kwh(true_w[rows], period_s),
                "standby_kwh": kwh(plug_w[rows] - true_w[rows], period_s),
                "kwh": kwh(home.appliance_w[rows, column], period_s),
                "doubt_kwh": kwh(home.doubt_w[rows, column], period_s),
            }
            records.append(record)
    return pd.DataFrame(records)
