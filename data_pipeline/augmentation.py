"""Training windows that are put together anew from the training houses' own appliances and other loads.

`decomposition` defines the residual, large loads and anchors. Any change to the order of the random draws changes
every seed's batches.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int

from data_pipeline.choices import Augmentation
from data_pipeline.decomposition import decompose
from data_pipeline.labels import Labelled
from data_pipeline.loads import invented_loads
from data_pipeline.windows import Batch, Geometry, Targets, Windows

# `gentle` multiplies every standard deviation, the chance of a splice and the number of invented loads by this.
_GENTLE_STRENGTH = 0.2

# A rebuilt window's aggregate is the sum of its residual and its appliances. The others keep their real aggregate.
_REBUILD_CHANCE = 0.9
_SPLICE_CHANCE = 0.7
_SPLICE_SAME_HOUSE_CHANCE = 0.5
# The next three rates hold for a window of this duration or more. A shorter window gets less, in proportion.
_RATE_DURATION_S = 16_000
_ACTIVATION_CHANCE = 0.6
_LARGE_LOAD_CHANCE = 0.6
_MEAN_INVENTED_LOADS = 1.0

# Speeds and gains are log-normal factors, and these are the standard deviations of their logarithms.
# A stretch changes the speed of a whole window or load. A warp changes it again every `_WARP_S` seconds.
_WINDOW_STRETCH_STD = 0.1
_LOAD_STRETCH_STD = 0.35
_LOAD_WARP_STD = 0.5
_WARP_S = 512
_MOTOR_GAIN_STD = 0.6
_HEATER_GAIN_STD = 0.1
_CYCLING_GAIN_STD = 0.25
_RESIDUAL_GAIN_STD = 0.3
_LARGE_LOAD_GAIN_STD = 0.25
_METER_GAIN_STD = 0.04

# An appliance's power up to this level is taken for its motor, and the rest for its heater.
_MOTOR_W = 250
# The mains meter may see a step up to this much sooner or later than the plug does.
_MAX_LAG_S = 8
_LAG_CHANCE = 0.5
_MIN_AGGREGATE_W = 1

# `shuffled` draws numbers below this limit, and the first few numbers of a batch seed its random changes.
_INDEX_LIMIT = 2**62
_SEED_NUMBERS = 4


@dataclass
class _Draft:
    """Windows that are being changed in place. Power is in watts."""

    aggregate_w: Float[np.ndarray, "windows length"]
    appliance_w: Float[np.ndarray, "appliances windows length"]
    on: Bool[np.ndarray, "appliances windows length"]
    known: Bool[np.ndarray, "appliances windows length"]


class Augmented(Windows):
    """Windows that each start as a stretch of one house, and are then changed at random.

    `kind` chooses the changes:

    - `activations` swaps the appliances' activations for those of any house, rescaled, retimed and spliced.
    - `loads` adds power that no target explains: large loads from the houses' residuals, and invented loads.
    - `all` does both.
    - `gentle` does both but changes less, which suits a model for the training houses themselves.

    An appliance that a house does not meter stays unknown.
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
        self._kind = kind
        self._strength = _GENTLE_STRENGTH if kind == "gentle" else 1.0
        self._period_s = parts[0].recording.period_s
        self._rate_scale = min(geometry.length * self._period_s / _RATE_DURATION_S, 1)
        self._loads = decompose(
            self._aggregate_w, self._appliance_w, self._on, np.array(thresholds_w), self._part_rows, self._period_s
        )

    def shuffled(self, seed: int, epoch: int, steps: int, batch_size: int) -> Int[np.ndarray, "steps batch"]:
        """Return large random numbers, which both choose windows and seed their changes, so no batch repeats."""
        rng = np.random.default_rng([seed, epoch])
        return rng.integers(_INDEX_LIMIT, size=(steps, batch_size))

    def batch(self, index: Int[np.ndarray, "seeds *batch"]) -> Batch:
        """Return a changed window for each number from `shuffled`.

        Each entry along the first axis is drawn on its own, so one seed's batches do not depend on the other seeds.
        """
        batches = [self._draw_batch(seed_index.ravel()) for seed_index in index]

        def stack(arrays: Sequence[np.ndarray]) -> np.ndarray:
            window_shape = arrays[0].shape[1:]
            return np.stack(arrays).reshape(*index.shape, *window_shape)

        targets = Targets(
            aggregate_w=stack([batch.targets.aggregate_w for batch in batches]),
            appliance_w=stack([batch.targets.appliance_w for batch in batches]),
            on=stack([batch.targets.on for batch in batches]),
            known=stack([batch.targets.known for batch in batches]),
        )
        return Batch(stack([batch.window_w for batch in batches]), targets)

    def _draw_batch(self, index: Int[np.ndarray, "windows"]) -> Batch:
        """Cut a slightly stretched window for each number, and apply the changes of this kind of augmentation."""
        rng = np.random.default_rng(index[:_SEED_NUMBERS])
        count = len(index)
        before, span = self.geometry.before, self.geometry.span

        anchor_rows = self.starts[index % len(self)] + before
        anchor_positions = before + rng.integers(span, size=count)
        rows, inside = self._retimed_rows(rng, anchor_rows, anchor_positions, _WINDOW_STRETCH_STD, warp_std=0.0)
        draft = _Draft(
            aggregate_w=self._aggregate_w[rows],
            appliance_w=self._loads.appliance_w.take(rows, axis=1),
            on=self._loads.on.take(rows, axis=1),
            known=self._loads.known.take(rows, axis=1) & inside,
        )
        if self._kind != "loads":
            self._swap_activations(rng, draft, self._loads.residual_w[rows])
        if self._kind != "activations":
            self._add_large_loads(rng, draft)
            self._add_invented_loads(rng, draft)

        meter_gain = self._random_factor(rng, _METER_GAIN_STD, count)
        window_w = np.maximum(draft.aggregate_w * meter_gain, _MIN_AGGREGATE_W)
        predicted = slice(before, before + span)
        known = draft.known[..., predicted]
        targets = Targets(
            aggregate_w=window_w[:, predicted],
            appliance_w=np.moveaxis(draft.appliance_w[..., predicted] * meter_gain * known, 0, -1),
            on=np.moveaxis(draft.on[..., predicted] & known, 0, -1),
            known=np.moveaxis(known, 0, -1),
        )
        return Batch(window_w, targets)

    def _random_factor(
        self, rng: np.random.Generator, log_std: float, count: int, columns: int = 1
    ) -> Float[np.ndarray, "count columns"]:
        """Draw log-normal factors whose median is 1."""
        return np.exp(self._strength * log_std * rng.standard_normal((count, columns), np.float32))

    def _retimed_rows(
        self,
        rng: np.random.Generator,
        anchor_rows: Int[np.ndarray, "windows"],
        anchor_positions: Int[np.ndarray, "windows"],
        stretch_std: float = _LOAD_STRETCH_STD,
        warp_std: float = _LOAD_WARP_STD,
    ) -> tuple[Int[np.ndarray, "windows length"], Bool[np.ndarray, "windows length"]]:
        """Return rows that play the recording at a random speed, and which of them lie inside the anchor's segment.

        Window `i` reads the row `anchor_rows[i]` at the position `anchor_positions[i]`.
        """
        count, length = len(anchor_rows), self.geometry.length
        warp_samples = max(int(_WARP_S // self._period_s), 1)
        warp = self._random_factor(rng, warp_std, count, columns=math.ceil(length / warp_samples))
        stretch = self._random_factor(rng, stretch_std, count)
        rows_per_sample = np.repeat(warp * stretch, warp_samples, axis=1)[:, :length]

        offsets = np.cumsum(rows_per_sample, axis=1)
        offsets -= np.take_along_axis(offsets, anchor_positions[:, None], axis=1)
        rows = np.rint(offsets, out=offsets).astype(np.int64)
        rows += anchor_rows[:, None]
        return self._clip_to_segment(anchor_rows, rows)

    def _draw_activations(
        self, rng: np.random.Generator, appliance: int, count: int
    ) -> tuple[Float[np.ndarray, "count length"], Bool[np.ndarray, "count length"]]:
        """Draw windows of one appliance at work, and return its power in watts and its ON states.

        Every house is equally likely to give the activation, however often its appliance ran.
        """
        house_anchors = self._loads.anchors[appliance]
        always_cycling = self._loads.always_cycling[appliance]
        positions = rng.integers(self.geometry.length, size=count)

        def rows_from(houses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            anchor_rows = []
            for house in houses:
                anchors = house_anchors[house]
                anchor_rows.append(anchors[rng.integers(len(anchors))])
            return self._retimed_rows(rng, np.array(anchor_rows), positions)

        houses = rng.integers(len(house_anchors), size=count)
        rows, inside = rows_from(houses)
        if not always_cycling:
            # A splice joins the start of one activation to the end of another, which makes a new programme.
            keeps_house = rng.random(count) < _SPLICE_SAME_HOUSE_CHANCE
            other_houses = rng.integers(len(house_anchors), size=count)
            ending_rows, ending_inside = rows_from(np.where(keeps_house, houses, other_houses))
            is_spliced = rng.random((count, 1)) < self._strength * _SPLICE_CHANCE
            takes_ending = is_spliced & (np.arange(self.geometry.length) >= positions[:, None])
            rows = np.where(takes_ending, ending_rows, rows)
            inside = np.where(takes_ending, ending_inside, inside)

        watts = self._loads.appliance_w[appliance].take(rows) * inside
        on = self._loads.on[appliance].take(rows) & inside
        if always_cycling:
            return watts * self._random_factor(rng, _CYCLING_GAIN_STD, count), on

        # Motors differ much more between makes than heaters do, so each has its own gain.
        motor_w = np.minimum(watts, _MOTOR_W)
        heater_w = watts - motor_w
        motor_gain = self._random_factor(rng, _MOTOR_GAIN_STD, count)
        heater_gain = self._random_factor(rng, _HEATER_GAIN_STD, count)
        return motor_w * motor_gain + heater_w * heater_gain, on

    def _as_seen_at_mains(
        self, rng: np.random.Generator, plug_w: Float[np.ndarray, "windows length"]
    ) -> Float[np.ndarray, "windows length"]:
        """Return a plug's power as the mains meter might read it: a little early or late, and with its own gain."""
        count = len(plug_w)
        lag = rng.random((count, 1), np.float32)
        lag *= rng.random((count, 1)) < _LAG_CHANCE
        lag_samples = lag * min(_MAX_LAG_S / self._period_s, 1)
        neighbour_w = np.roll(plug_w, rng.choice([-1, 1]), axis=1)
        mains_w = plug_w + lag_samples * (neighbour_w - plug_w)
        return mains_w * self._random_factor(rng, _METER_GAIN_STD, count)

    def _swap_activations(
        self, rng: np.random.Generator, draft: _Draft, residual_w: Float[np.ndarray, "windows length"]
    ) -> None:
        """Put new activations into some windows.

        In a rebuilt window, they replace the appliance's own. In any other, they are added on top of the real power.
        """
        count = len(residual_w)
        is_rebuilt = rng.random(count) < _REBUILD_CHANCE
        residual_gain = self._random_factor(rng, _RESIDUAL_GAIN_STD, count)
        rebuilt_w = residual_w * residual_gain + draft.appliance_w.sum(axis=0)
        draft.aggregate_w = np.where(is_rebuilt[:, None], rebuilt_w, draft.aggregate_w)

        for appliance, always_cycling in enumerate(self._loads.always_cycling):
            # A home has one fridge, so a cycling appliance is only ever replaced, and never added.
            is_changed = is_rebuilt
            if not always_cycling:
                is_changed = rng.random(count) < _ACTIVATION_CHANCE * self._rate_scale
            changed = np.flatnonzero(is_changed & draft.known[appliance].any(axis=1))
            if len(changed) == 0 or not self._loads.anchors[appliance]:
                continue

            replaced = changed[is_rebuilt[changed]]
            draft.aggregate_w[replaced] -= draft.appliance_w[appliance, replaced]
            draft.appliance_w[appliance, replaced] = 0
            draft.on[appliance, replaced] = False

            new_w, new_on = self._draw_activations(rng, appliance, len(changed))
            draft.aggregate_w[changed] += self._as_seen_at_mains(rng, new_w)
            draft.appliance_w[appliance, changed] += new_w
            draft.on[appliance, changed] |= new_on

    def _add_large_loads(self, rng: np.random.Generator, draft: _Draft) -> None:
        """Add a large load from any house's residual to the aggregate of some windows."""
        count, length = draft.aggregate_w.shape
        changed = np.flatnonzero(rng.random(count) < _LARGE_LOAD_CHANCE * self._rate_scale)
        if len(changed) == 0 or len(self._loads.large_load_anchors) == 0:
            return
        anchor_rows = rng.choice(self._loads.large_load_anchors, len(changed))
        positions = rng.integers(length, size=len(changed))
        rows, inside = self._retimed_rows(rng, anchor_rows, positions)
        gain = self._random_factor(rng, _LARGE_LOAD_GAIN_STD, len(changed))
        load_w = self._loads.large_load_w[rows] * inside * gain
        draft.aggregate_w[changed] += load_w
        # The load may be a target appliance that its own house does not meter, which is then unknown here too.
        draft.known[:, changed] &= self._loads.known.take(rows, axis=1) | (load_w == 0)

    def _add_invented_loads(self, rng: np.random.Generator, draft: _Draft) -> None:
        """Add a random number of invented loads to the aggregate of each window."""
        count, length = draft.aggregate_w.shape
        load_counts = rng.poisson(self._strength * _MEAN_INVENTED_LOADS * self._rate_scale, (count,))
        draft.aggregate_w += invented_loads(rng, load_counts, length, self._period_s)
