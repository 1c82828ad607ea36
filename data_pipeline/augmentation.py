"""Training windows put together anew from the training houses' own appliances and other loads."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import numpy as np
from scipy import ndimage

from data_pipeline.appliances import running_w
from data_pipeline.labels import Labelled
from data_pipeline.loads import invented_loads
from data_pipeline.windows import Batch, Geometry, Targets, Windows

Augmentation = Literal["none", "activations", "loads", "all", "gentle"]

_BASE_S = 7200
# The chances below are per this many seconds, so that a short window is no busier than a long one.
_CHANCE_S = 16_000
_REBUILT, _ACTIVATION, _SPLICED, _OTHER_LOAD, _INVENTED = 0.9, 0.6, 0.7, 0.6, 1.0
# Deviations of logarithms: of a cycle's pace, of each few minutes' pace, and of power.
_STRETCH, _WARP, _WARP_S = 0.35, 0.5, 512
_MOTOR_GAIN, _HEATER_GAIN, _STEADY_GAIN, _METER_GAIN = 0.6, 0.1, 0.25, 0.04
_MOTOR_W, _LARGE_W, _STEP_W = 250, 400, 40
_STEADY_SHARE = 0.2
_MAX_ANCHORS = 100_000


def _thinned(rows: np.ndarray) -> np.ndarray:
    return rows[:: len(rows) // _MAX_ANCHORS + 1].copy()


class Augmented(Windows):
    """Each window is a stretch of one house, whose appliances are swapped for those of any house.

    `activations` are rescaled, retimed and spliced. `loads` adds what no target explains: large loads from the
    houses' residuals, and invented ones. `gentle` does both but changes little, for a model of these very
    houses. What a house does not meter stays unknown.
    """

    def __init__(
        self,
        parts: Sequence[Labelled],
        geometry: Geometry,
        stride: int,
        pad: bool,
        kind: Augmentation,
        thresholds_w: Sequence[float],
    ) -> None:
        super().__init__(parts, geometry, stride, pad)
        self._kind, self._period_s = kind, parts[0].recording.period_s
        self._strength = 0.2 if kind == "gentle" else 1.0
        self._busy = min(geometry.length * self._period_s / _CHANCE_S, 1)
        self._known = np.ascontiguousarray(~np.isnan(self._appliance_w.T))
        self._watts, self._on_by_appliance = np.nan_to_num(self._appliance_w.T, copy=True).copy(), self._on.T.copy()
        edges = np.cumsum([0] + [len(part.recording) for part in parts])
        houses = [slice(first, stop) for first, stop in pairwise(edges)]
        self._anchors, self._steady = [], []
        for watts, known, least_w in zip(self._watts, self._known, running_w(np.array(thresholds_w)), strict=True):
            for house in houses:
                # Standby draw cannot be told from the base load, so it goes to the residual.
                idle_w = watts[house][known[house] & (watts[house] < least_w)]
                watts[house] = np.maximum(watts[house] - (np.median(idle_w) if len(idle_w) else 0), 0)
            running = watts >= least_w
            strong = running & (watts >= 0.3 * np.quantile(watts[running], 0.9)) if running.any() else running
            found = [house.start + _thinned(np.flatnonzero(strong[house])) for house in houses]
            self._anchors.append([rows for rows in found if len(rows) * self._period_s > 80])
            self._steady.append(running.sum() > _STEADY_SHARE * known.sum())
        self._residual_w = self._residual()
        large_w = self._residual_w - ndimage.grey_opening(self._residual_w, self._base_samples)
        self._large_w = np.where(large_w > _LARGE_W, large_w, 0)
        self._large_rows = _thinned(np.flatnonzero(self._large_w))

    @property
    def _base_samples(self) -> int:
        return int(_BASE_S // self._period_s) | 1

    def _residual(self) -> np.ndarray:
        """Plug and mains meters see a step at different times, and the difference leaves spikes. These go."""
        residual_w = self._aggregate_w - self._watts.sum(axis=0)
        stepped = np.logical_or.reduce([np.abs(np.diff(watts, prepend=watts[0])) > _STEP_W for watts in self._watts])
        near = ndimage.maximum_filter1d(stepped, 5)
        residual_w = np.where(near, ndimage.median_filter(residual_w, 9), residual_w)
        return np.maximum(residual_w, 0.8 * ndimage.minimum_filter1d(self._aggregate_w, self._base_samples))

    def _gain(self, rng: np.random.Generator, deviation: float, count: int) -> np.ndarray:
        return np.exp(self._strength * deviation * rng.standard_normal((count, 1), np.float32))

    def shuffled(self, seed: int, epoch: int, steps: int, batch_size: int) -> np.ndarray:
        """Numbers that choose a window and seed its changes, so that no two batches are alike."""
        return np.random.default_rng([seed, epoch]).integers(2**62, size=(steps, batch_size))

    def batch(self, index: np.ndarray) -> Batch:
        """Each entry along the first axis is drawn on its own, so one seed's batches do not depend on the others'."""
        drawn = [self._draw(numbers.ravel()) for numbers in index]
        window_w, *targets = (
            np.stack(arrays).reshape(*index.shape, *arrays[0].shape[1:]) for arrays in zip(*drawn, strict=True)
        )
        return Batch(window_w, Targets(*targets))

    def _retimed(
        self, rng: np.random.Generator, anchors: np.ndarray, at: np.ndarray, stretch: float, warp: float = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Rows that pass each anchor at position `at` at a changing pace, and which lie inside its segment."""
        length, block = self.geometry.length, max(int(_WARP_S // self._period_s), 1)
        pace = np.exp(self._strength * warp * rng.standard_normal((len(anchors), -(-length // block)), np.float32))
        moved = np.cumsum(np.repeat(pace * self._gain(rng, stretch, len(anchors)), block, axis=1)[:, :length], axis=1)
        moved -= np.take_along_axis(moved, at[:, None], axis=1)
        rows = np.rint(moved, out=moved).astype(np.int64)
        rows += anchors[:, None]
        return self.clipped(anchors, rows)

    def _activations(self, rng: np.random.Generator, column: int, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Watts and states. Every house is as likely a donor, however often its appliance ran."""
        anchors, at = self._anchors[column], rng.integers(self.geometry.length, size=count)

        def draw(houses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            chosen = np.array([anchors[house][rng.integers(len(anchors[house]))] for house in houses])
            return self._retimed(rng, chosen, at, _STRETCH, _WARP)

        houses = rng.integers(len(anchors), size=count)
        rows, inside = draw(houses)
        if not self._steady[column]:
            # One cycle's start and another's end make a programme that no house has.
            others = draw(np.where(rng.random(count) < 0.5, houses, rng.integers(len(anchors), size=count)))
            spliced = rng.random((count, 1)) < self._strength * _SPLICED
            late = spliced & (np.arange(self.geometry.length) >= at[:, None])
            rows, inside = np.where(late, others[0], rows), np.where(late, others[1], inside)
        watts, on = self._watts[column].take(rows) * inside, self._on_by_appliance[column].take(rows) & inside
        if self._steady[column]:
            return watts * self._gain(rng, _STEADY_GAIN, count), on
        motor_w = np.minimum(watts, _MOTOR_W)
        motor_gain, heater_gain = (self._gain(rng, deviation, count) for deviation in (_MOTOR_GAIN, _HEATER_GAIN))
        return motor_w * motor_gain + (watts - motor_w) * heater_gain, on

    def _swap(
        self, rng: np.random.Generator, rows: np.ndarray, watts: np.ndarray, on: np.ndarray, known: np.ndarray
    ) -> np.ndarray:
        """Changes `watts` and `on`, and returns the aggregate. Windows that are not rebuilt keep their real one."""
        count = len(rows)
        rebuilt = rng.random(count) < _REBUILT
        remade_w = self._residual_w[rows] * self._gain(rng, 0.3, count) + watts.sum(axis=0)
        window_w = np.where(rebuilt[:, None], remade_w, self._aggregate_w[rows])
        for column, steady in enumerate(self._steady):
            wanted = rebuilt if steady else rng.random(count) < _ACTIVATION * self._busy
            chosen = np.flatnonzero(wanted & known[column].any(axis=1))
            if not (len(chosen) and self._anchors[column]):
                continue
            new_w, new_on = self._activations(rng, column, len(chosen))
            replaced = chosen[rebuilt[chosen]]
            window_w[replaced] -= watts[column, replaced]
            watts[column, replaced], on[column, replaced] = 0, False
            watts[column, chosen] += new_w
            on[column, chosen] |= new_on
            # The mains meter sees each step up to a reading sooner or later than the plug does.
            lag = rng.random((len(chosen), 1), np.float32) * (rng.random((len(chosen), 1)) < 0.5)
            shifted_w = np.roll(new_w, rng.choice([-1, 1]), axis=1)
            seen_w = new_w + lag * min(8 / self._period_s, 1) * (shifted_w - new_w)
            window_w[chosen] += seen_w * self._gain(rng, _METER_GAIN, len(chosen))
        return window_w

    def _add_loads(self, rng: np.random.Generator, window_w: np.ndarray, known: np.ndarray) -> None:
        count, length = window_w.shape
        chosen = np.flatnonzero(rng.random(count) < _OTHER_LOAD * self._busy)
        if len(chosen) and len(self._large_rows):
            anchors, at = rng.choice(self._large_rows, len(chosen)), rng.integers(length, size=len(chosen))
            rows, inside = self._retimed(rng, anchors, at, _STRETCH, _WARP)
            load_w = self._large_w[rows] * inside * self._gain(rng, 0.25, len(chosen))
            window_w[chosen] += load_w
            # That load may be an appliance which its own house does not meter.
            known[:, chosen] &= self._known.take(rows, axis=1) | (load_w == 0)
        invented = rng.poisson(self._strength * _INVENTED * self._busy, (count,))
        window_w += invented_loads(rng, invented, length, self._period_s)

    def _draw(self, numbers: np.ndarray) -> tuple[np.ndarray, ...]:
        rng, geometry = np.random.default_rng(numbers[:4]), self.geometry
        at = geometry.before + rng.integers(geometry.span, size=len(numbers))
        rows, inside = self._retimed(rng, self.labelled_rows(numbers), at, 0.1)
        watts, on, known = (each.take(rows, axis=1) for each in (self._watts, self._on_by_appliance, self._known))
        known &= inside
        window_w = self._aggregate_w[rows] if self._kind == "loads" else self._swap(rng, rows, watts, on, known)
        if self._kind != "activations":
            self._add_loads(rng, window_w, known)
        gain, span = self._gain(rng, _METER_GAIN, len(numbers)), slice(geometry.before, geometry.before + geometry.span)
        window_w = np.maximum(window_w * gain, 1)
        labels = (watts[..., span] * gain * known[..., span], on[..., span] & known[..., span], known[..., span])
        return window_w, window_w[:, span], *(np.moveaxis(values, 0, -1) for values in labels)
