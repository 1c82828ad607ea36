"""Finds an appliance's activations, in the same way in a plug's readings and in a model's estimates.

An activation is one use of an appliance, such as one boil of a kettle or one programme of a dishwasher.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from data_pipeline.labels import join_runs, running_w

_WATT_MS_PER_KWH = 3.6e9
_WH_PER_KWH = 1000


class ActivationRule(NamedTuple):
    """What counts as one use of an appliance."""

    max_pause_s: float
    """A pause of at most this length does not end an activation."""
    min_length_s: float
    """A shorter activation is dropped."""
    min_wh: float
    """An activation with less energy is dropped, as standby on a plug or as noise in an estimate."""


# An estimate flickers and a logger loses readings, so no rule lets a pause of up to a minute end an activation.
# The first six rules come from the plug traces of Tracebase and ECO, and the last three from the loads' ratings.
RULES = {
    # This is one run of a compressor. The door's lamp uses under 2 Wh.
    "fridge": ActivationRule(max_pause_s=60, min_length_s=60, min_wh=5),
    # Washes pause for up to 5 minutes and use over 200 Wh. The limits leave room for a quick, cold wash.
    "washing_machine": ActivationRule(max_pause_s=600, min_length_s=900, min_wh=50),
    # Programmes rest while the dishes dry and use over 400 Wh. A rinse alone uses under 50 Wh.
    "dishwasher": ActivationRule(max_pause_s=1800, min_length_s=1200, min_wh=200),
    # This is 15 s at full power.
    "microwave": ActivationRule(max_pause_s=60, min_length_s=12, min_wh=5),
    # This boils half a cup of water.
    "kettle": ActivationRule(max_pause_s=60, min_length_s=12, min_wh=10),
    # The drum turns every few minutes after the drying, which is no new use.
    "tumble_dryer": ActivationRule(max_pause_s=300, min_length_s=300, min_wh=100),
    # This is about 20 minutes at the lowest current, 6 A. A charger may pause to balance the home's load.
    "car_charger": ActivationRule(max_pause_s=900, min_length_s=600, min_wh=500),
    # This is just over a minute at 8 kW. People turn the water off to lather.
    "electric_shower": ActivationRule(max_pause_s=180, min_length_s=60, min_wh=150),
    # This is one run of a compressor, which rests for at least 3 minutes before the next.
    "heating_cooling": ActivationRule(max_pause_s=120, min_length_s=180, min_wh=30),
}
# Any other appliance may be a very small load, so none of its activations is dropped.
DEFAULT_RULE = ActivationRule(max_pause_s=60, min_length_s=0, min_wh=0)


class ActivationFinder:
    """Collects the runs in which an appliance is at work, and joins them into activations by the appliance's rule.

    A gap in the samples counts as a pause. The activations are the same however the samples are divided among calls to
    `add`.
    """

    def __init__(self, appliance: str, threshold_w: float, period_s: float) -> None:
        self._rule = RULES.get(appliance, DEFAULT_RULE)
        (self._running_w,) = running_w(np.array([threshold_w]))
        self._period_ms = round(period_s * 1000)
        # These hold the start, the end and the energy of each unbroken run, with one array for each call to `add`.
        self._start_ms = [np.zeros(0, np.int64)]
        self._end_ms = [np.zeros(0, np.int64)]
        self._kwh = [np.zeros(0)]

    def add(self, time_ms: Int[np.ndarray, "samples"], watts: Float[np.ndarray, "samples"]) -> None:
        """Add the next samples, in time order. `watts` is NaN where the appliance is unknown."""
        is_running = watts >= self._running_w
        if not is_running.any():
            return
        start_ms = time_ms[is_running]
        end_ms = start_ms + self._period_ms
        first_sample, last_sample = join_runs(start_ms, end_ms, min_on=0, min_off=0)
        summed_w = np.add.reduceat(watts[is_running], first_sample, dtype=np.float64)
        self._start_ms.append(start_ms[first_sample])
        self._end_ms.append(end_ms[last_sample])
        self._kwh.append(summed_w * self._period_ms / _WATT_MS_PER_KWH)

    def activations(self) -> pd.DataFrame:
        """Return a row for each activation so far, with its `start_ms`, its `end_ms` and the `kwh` that it used."""
        start_ms = np.concatenate(self._start_ms)
        end_ms = np.concatenate(self._end_ms)
        min_on_ms = 1000 * self._rule.min_length_s
        min_off_ms = 1000 * self._rule.max_pause_s
        first_run, last_run = join_runs(start_ms, end_ms, min_on_ms, min_off_ms)

        kwh_before_run = np.r_[0, np.cumsum(np.concatenate(self._kwh))]
        kwh = kwh_before_run[last_run + 1] - kwh_before_run[first_run]
        activations = pd.DataFrame({"start_ms": start_ms[first_run], "end_ms": end_ms[last_run], "kwh": kwh})
        return activations[kwh >= self._rule.min_wh / _WH_PER_KWH].reset_index(drop=True)
