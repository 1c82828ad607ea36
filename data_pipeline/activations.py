"""An appliance's activations, counted alike in a plug's readings and in a model's estimates."""

import numpy as np
import pandas as pd

from data_pipeline.appliances import running_w
from data_pipeline.labels import NO_RULE, UKDALE_RULES, join_runs

# An estimate flickers and a logger loses readings, so a pause this short never ends an activation.
FLICKER_S = 60
# Less than this is a scrap of an estimate: three minutes of a fridge, or 15 s of a microwave.
MIN_KWH = 0.005
_WATT_MS_PER_KWH = 3.6e9


class ActivationFinder:
    """Finds the stretches in which an appliance runs, joined and kept by the UK-DALE durations of GRU+BERT's Table 2.

    A gap in the samples counts as a pause. Adding the samples in any pieces gives the same activations.
    """

    def __init__(self, appliance: str, threshold_w: float, period_s: float) -> None:
        self._rule = UKDALE_RULES.get(appliance, NO_RULE)
        self._running_w = running_w(np.array(threshold_w))
        self._period_ms = round(period_s * 1000)
        # The unbroken runs so far: the start and the end of each, and its energy.
        self._start_ms = [np.zeros(0, np.int64)]
        self._end_ms = [np.zeros(0, np.int64)]
        self._kwh = [np.zeros(0)]

    def add(self, time_ms: np.ndarray, watts: np.ndarray) -> None:
        """The next samples, in time order. `watts` is NaN where the appliance is unknown."""
        running = watts >= self._running_w
        if not running.any():
            return
        start_ms = time_ms[running]
        end_ms = start_ms + self._period_ms
        first, last = join_runs(start_ms, end_ms, min_on=0, min_off=0)
        self._start_ms.append(start_ms[first])
        self._end_ms.append(end_ms[last])
        summed_w = np.add.reduceat(watts[running], first, dtype=np.float64)
        self._kwh.append(summed_w * self._period_ms / _WATT_MS_PER_KWH)

    def activations(self) -> pd.DataFrame:
        """A row for each activation: `start_ms`, `end_ms`, and the `kwh` that it used while it ran."""
        start_ms = np.concatenate(self._start_ms)
        end_ms = np.concatenate(self._end_ms)
        kwh_before = np.r_[0, np.cumsum(np.concatenate(self._kwh))]
        min_off_s = max(self._rule.min_off_s, FLICKER_S)
        first, last = join_runs(start_ms, end_ms, 1000 * self._rule.min_on_s, 1000 * min_off_s)
        kwh = kwh_before[last + 1] - kwh_before[first]
        joined = pd.DataFrame({"start_ms": start_ms[first], "end_ms": end_ms[last], "kwh": kwh})
        min_kwh = 0 if self._rule is NO_RULE else MIN_KWH
        return joined[kwh >= min_kwh].reset_index(drop=True)
