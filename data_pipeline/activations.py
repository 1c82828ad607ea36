"""Finds an appliance's activations, in the same way in a plug's readings and in a model's estimates.

An activation is one use of an appliance, such as one boil of a kettle or one programme of a dishwasher.
"""

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from data_pipeline.labels import NO_RULE, UKDALE_RULES, join_runs, running_w

# An estimate flickers and a logger loses readings, so a pause this short never ends an activation.
FLICKER_S = 60
# An activation with less energy is noise in an estimate. This is three minutes of a fridge, or 15 s of a microwave.
MIN_KWH = 0.005
_WATT_MS_PER_KWH = 3.6e9


class ActivationFinder:
    """Collects the runs in which an appliance is at work, and joins them into activations.

    Runs are joined and dropped by the UK-DALE durations in Table 2 of the GRU+BERT paper. A gap in the samples counts
    as a pause. The activations are the same however the samples are divided among calls to `add`.
    """

    def __init__(self, appliance: str, threshold_w: float, period_s: float) -> None:
        self._rule = UKDALE_RULES.get(appliance, NO_RULE)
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
        min_on_ms = 1000 * self._rule.min_on_s
        min_off_ms = 1000 * max(self._rule.min_off_s, FLICKER_S)
        first_run, last_run = join_runs(start_ms, end_ms, min_on_ms, min_off_ms)

        kwh_before_run = np.r_[0, np.cumsum(np.concatenate(self._kwh))]
        kwh = kwh_before_run[last_run + 1] - kwh_before_run[first_run]
        activations = pd.DataFrame({"start_ms": start_ms[first_run], "end_ms": end_ms[last_run], "kwh": kwh})

        # An appliance without a rule may be a very small load, so none of its activations is dropped.
        min_kwh = 0 if self._rule is NO_RULE else MIN_KWH
        return activations[kwh >= min_kwh].reset_index(drop=True)
