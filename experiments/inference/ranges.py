"""The range in which an appliance's true energy lies, around a model's estimate of it.

The half-width is a *spread*, which grows with the estimate and with the model's own doubt, times one scale. The scale
is set by split conformal prediction: it is the least that covers `COVERAGE` of the totals in houses that the model did
not train on.
"""

import math

import numpy as np
from jaxtyping import Float

COVERAGE = 0.9
# Even a model that has no doubt gets levels wrong, and misses a little each day.
SPREAD_SHARE = 0.1
SPREAD_KWH_PER_DAY = 0.01

Totals = Float[np.ndarray, "totals"]


def spread_kwh(kwh: Totals, doubt_kwh: Totals, days: Totals | float) -> Totals:
    """The unscaled half-width of each total's range. `doubt_kwh` is the energy of the model's `doubt` output."""
    return doubt_kwh + SPREAD_SHARE * kwh + SPREAD_KWH_PER_DAY * days


def energy_range(kwh: Totals, doubt_kwh: Totals, days: Totals | float, scale: float) -> tuple[Totals, Totals]:
    """The lowest and the highest kWh of each total, which is one appliance's energy over `days`."""
    half_width_kwh = scale * spread_kwh(kwh, doubt_kwh, days)
    return np.maximum(kwh - half_width_kwh, 0), kwh + half_width_kwh


def calibrate(true_kwh: Totals, kwh: Totals, doubt_kwh: Totals, days: Totals) -> float:
    """The scale at which a new total lies in its range with a probability of `COVERAGE`, if it is like these."""
    needed_scales = np.sort(np.abs(true_kwh - kwh) / spread_kwh(kwh, doubt_kwh, days))
    rank = math.ceil(COVERAGE * (len(needed_scales) + 1))
    return float(needed_scales[min(rank, len(needed_scales)) - 1])
