"""Energy and activations, added up as the estimates pass."""

import numpy as np
import pandas as pd

from data_pipeline.activations import ActivationFinder
from experiments.homes.meter import Columns, Meter

MAX_TRACE_POINTS = 120_000
# Every time zone's midnight falls on a quarter of an hour.
_QUARTER_MS = 900_000


def _sums(keys: np.ndarray, watts: np.ndarray) -> pd.DataFrame:
    """Summed watts for each key, and the number of samples in a last column."""
    starts = np.flatnonzero(np.diff(keys, prepend=keys[0] - 1))
    sums = np.add.reduceat(watts, starts, axis=1, dtype=np.float64)
    return pd.DataFrame(np.vstack([sums, np.diff(starts, append=len(keys))]).T, keys[starts])


class Usage:
    """`names` are the appliances and the residual. With `detailed`, days and a trace are kept too."""

    def __init__(self, meter: Meter, detailed: bool) -> None:
        scaling = meter.model.task.scaling
        self.names, self._zone, self._detailed = [*scaling.appliances, "residual"], meter.zone, detailed
        self._period_ms = round(scaling.period_s * 1000)
        self.trace_ms = self._period_ms * -(-len(meter.recording) // MAX_TRACE_POINTS)
        self._to_kwh = scaling.period_s / 3.6e6
        self.kwh = pd.Series(0.0, ["aggregate", *self.names])
        self._finders = {
            name: ActivationFinder(name, threshold_w, scaling.period_s)
            for name, threshold_w in scaling.thresholds_w.items()
        }
        self._quarters: list[pd.DataFrame] = []
        self._points: list[pd.DataFrame] = []

    def add(self, block: Columns) -> None:
        time_ms, watts = block["timestamp"], np.array([block[name] for name in self.kwh.index])
        self.kwh += watts.sum(axis=1, dtype=np.float64) * self._to_kwh
        for name, finder in self._finders.items():
            finder.add(time_ms, block[name])
        if self._detailed:
            self._quarters.append(_sums(time_ms // _QUARTER_MS * _QUARTER_MS, watts))
            self._points.append(_sums(time_ms // self.trace_ms * self.trace_ms, watts))

    def local(self, time_ms: np.ndarray | pd.Index) -> pd.DatetimeIndex:
        return pd.to_datetime(np.asarray(time_ms, np.int64), unit="ms", utc=True).tz_convert(self._zone)

    def activations(self) -> pd.DataFrame:
        """Every appliance's, in the order in which they start."""
        frames = [finder.activations().assign(appliance=name) for name, finder in self._finders.items()]
        return pd.concat(frames).sort_values("start_ms", ignore_index=True)

    def days(self) -> pd.DataFrame:
        """kWh for each local day that has readings, and the `hours` that they cover."""
        quarters = pd.concat(self._quarters)
        days = quarters.groupby(self.local(quarters.index).date).sum().set_axis([*self.kwh.index, "hours"], axis=1)
        return days * [*[self._to_kwh] * len(self.kwh), self._period_ms / 3.6e6]

    def trace(self) -> pd.DataFrame:
        """Mean watts in steps of `trace_ms`."""
        points = pd.concat(self._points).groupby(level=0).sum()
        return points.iloc[:, :-1].div(points.iloc[:, -1], axis=0).set_axis(self.kwh.index, axis=1)
