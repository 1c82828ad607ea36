"""Adds up a home's energy and finds its appliances' activations, while the estimates pass on their way to a file."""

import math

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from data_pipeline.activations import ActivationFinder
from data_pipeline.conversions import DAY_S, WATT_SECONDS_PER_KWH
from experiments.homes.blocks import ALWAYS_ON, Block, doubt_column
from experiments.homes.meter import Meter
from experiments.inference.ranges import energy_range

MAX_TRACE_POINTS = 120_000
QUARTER_HOUR_MS = 900_000
"""In every time zone, midnight and any change of the clocks fall on a quarter of an hour in UTC."""
_MS_PER_HOUR = 3.6e6


class _IntervalSums:
    """Sums several columns of watts over intervals of one length, and counts each interval's samples."""

    def __init__(self, columns: list[str], interval_ms: int) -> None:
        self._columns = columns
        self._interval_ms = interval_ms
        self._starts_ms: list[np.ndarray] = []
        self._summed_w: list[np.ndarray] = []
        self._sample_counts: list[np.ndarray] = []

    def add(self, time_ms: Int[np.ndarray, " rows"], watts: Float[np.ndarray, "columns rows"]) -> None:
        """Takes the next samples, in order of time."""
        start_ms = time_ms // self._interval_ms * self._interval_ms
        first_rows = _first_rows(start_ms)
        self._starts_ms.append(start_ms[first_rows])
        self._summed_w.append(np.add.reduceat(watts, first_rows, axis=1, dtype=np.float64).T)
        self._sample_counts.append(np.diff(first_rows, append=len(time_ms)))

    def totals(self) -> tuple[pd.DataFrame, pd.Series]:
        """The summed watts and the number of samples, both indexed by the start of the interval in milliseconds.

        An interval has several rows if its samples came in several calls of `add`.
        """
        starts_ms = np.concatenate(self._starts_ms)
        summed_w = pd.DataFrame(np.concatenate(self._summed_w), starts_ms, self._columns)
        sample_counts = pd.Series(np.concatenate(self._sample_counts), starts_ms)
        return summed_w, sample_counts


def _first_rows(values: Int[np.ndarray, " rows"]) -> Int[np.ndarray, " runs"]:
    """The first row of each run of equal values."""
    return np.flatnonzero(np.diff(values, prepend=values[0] - 1))


class Usage:
    """What a home has used, over all the blocks that were passed to `add`.

    The methods `days` and `trace` need `detailed`, which keeps sums over time as well as the totals.
    """

    def __init__(self, meter: Meter, detailed: bool) -> None:
        scaling = meter.model.task.scaling
        self._zone = meter.zone
        self._detailed = detailed
        self._period_ms = round(scaling.period_s * 1000)
        self._kwh_per_watt = scaling.period_s / WATT_SECONDS_PER_KWH

        self.appliances = meter.appliances
        self.only_simulated = [name for name in self.appliances if name in meter.model.only_simulated]
        """The appliances that only simulation has taught and scored. They get no range."""
        base_load = [ALWAYS_ON] if meter.model.for_any_home else []
        self.parts = [*self.appliances, *base_load, "residual"]
        """The parts into which the aggregate is divided."""
        self._columns = ["aggregate", *self.parts]
        self.kwh = pd.Series(0.0, self._columns)
        """The energy of the aggregate and of each part."""
        samples_per_point = math.ceil(len(meter.recording) / MAX_TRACE_POINTS)
        self.trace_step_ms = samples_per_point * self._period_ms
        """The time from one point of the trace to the next."""
        self.covered_days = 0.0
        """The time that the samples cover, without their gaps."""

        self._range_scale = meter.model.range_scale
        with_range = [name for name in self.appliances if name not in self.only_simulated]
        self._doubt_kwh = {} if self._range_scale is None else dict.fromkeys(with_range, 0.0)
        self._finders = {
            name: ActivationFinder(name, scaling.thresholds_w[name], scaling.period_s) for name in self.appliances
        }
        self._quarter_hours = _IntervalSums(self._columns, QUARTER_HOUR_MS)
        self._trace_points = _IntervalSums(self._columns, self.trace_step_ms)

    def add(self, block: Block) -> None:
        """Takes the next block of estimates."""
        time_ms = block["timestamp"]
        watts = np.array([block[name] for name in self._columns])
        self.kwh += watts.sum(axis=1, dtype=np.float64) * self._kwh_per_watt
        self.covered_days += len(time_ms) * self._period_ms / 1000 / DAY_S
        for name in self._doubt_kwh:
            self._doubt_kwh[name] += block[doubt_column(name)].sum(dtype=np.float64) * self._kwh_per_watt
        for name, finder in self._finders.items():
            finder.add(time_ms, block[name])
        if self._detailed:
            self._quarter_hours.add(time_ms, watts)
            self._trace_points.add(time_ms, watts)

    def ranges(self) -> pd.DataFrame:
        """The `kwh_low` and `kwh_high` of each appliance that has a range. No range goes above the home's total."""
        if self._range_scale is None:
            return pd.DataFrame(columns=["kwh_low", "kwh_high"], dtype=float)
        doubt_kwh = pd.Series(self._doubt_kwh, dtype=float)
        kwh = self.kwh[doubt_kwh.index]
        low_kwh, high_kwh = energy_range(kwh.to_numpy(), doubt_kwh.to_numpy(), self.covered_days, self._range_scale)
        ranges = pd.DataFrame({"kwh_low": low_kwh, "kwh_high": high_kwh}, kwh.index)
        return ranges.clip(upper=self.kwh["aggregate"])

    def local_times(self, time_ms: np.ndarray | pd.Index) -> pd.DatetimeIndex:
        """Milliseconds since 1970 as times in the home's zone."""
        utc = pd.to_datetime(np.asarray(time_ms, np.int64), unit="ms", utc=True)
        return utc.tz_convert(self._zone)

    def utc_offsets(self, time_ms: Int[np.ndarray, " times"]) -> Int[np.ndarray, "offsets 2"]:
        """A row for each offset from UTC that the home's zone has at these times: its start and its size, in ms."""
        quarters_ms = np.unique(time_ms // QUARTER_HOUR_MS) * QUARTER_HOUR_MS
        wall_clock_ms = self.local_times(quarters_ms).tz_localize(None).as_unit("ms").asi8
        offsets_ms = wall_clock_ms - quarters_ms
        changes = _first_rows(offsets_ms)
        return np.column_stack([quarters_ms[changes], offsets_ms[changes]])

    def activations(self) -> pd.DataFrame:
        """Every activation, in the order in which they start, with its `appliance`, `start_ms`, `end_ms` and `kwh`."""
        frames = [finder.activations().assign(appliance=name) for name, finder in self._finders.items()]
        return pd.concat(frames).sort_values("start_ms", ignore_index=True)

    def days(self) -> pd.DataFrame:
        """A row for each local date that has readings, with the kWh of each column and the `hours` that they cover."""
        summed_w, sample_counts = self._quarter_hours.totals()
        dates = self.local_times(summed_w.index).date
        kwh = summed_w.groupby(dates).sum() * self._kwh_per_watt
        hours = sample_counts.groupby(dates).sum() * (self._period_ms / _MS_PER_HOUR)
        return kwh.assign(hours=hours)

    def trace(self) -> pd.DataFrame:
        """The mean watts of each column in steps of `trace_step_ms`, indexed by the step's start in milliseconds."""
        summed_w, sample_counts = self._trace_points.totals()
        summed_w = summed_w.groupby(level=0).sum()
        sample_counts = sample_counts.groupby(level=0).sum()
        return summed_w.div(sample_counts, axis=0)
