"""Decides what goes into a training window: which background, which appliances, and which other loads."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Int

from data_pipeline.appliances import default_threshold_w
from data_pipeline.augmentation.decomposition import decompose
from data_pipeline.augmentation.donors import SIMULATED_MAKES, Donor, Plug, Simulated, read_plug
from data_pipeline.augmentation.scene import Scene, Variation
from data_pipeline.choices import Augmentation, Fridges
from data_pipeline.conversions import DAY_S, HOUR_S
from data_pipeline.recording import Recording
from data_pipeline.simulation.catalogue import LOADS, Load
from data_pipeline.simulation.meter import Meter
from data_pipeline.simulation.programme import Draws
from data_pipeline.sources.kinds import kinds_of_targets


@dataclass(frozen=True)
class Mix:
    """The proportions of one kind of augmentation."""

    backgrounds: Mapping[str, float]
    """The chance of each start: a house's real `aggregate`, its `residual` and appliances, or a `simulated` home."""
    donors: Mapping[str, float]
    """The weight of each source of appliances: the training `houses`, plug `traces`, and the `simulator`."""
    swap_chance: float
    """The chance that a target appliance is replaced by a donor, in a window that starts from a residual."""
    other_loads: float
    """How many other loads are added to a real house, as a share of a simulated home's."""
    strength: float
    """This scales all changes to real loads, and is the chance of another meter than the house's own."""


_ALL = Mix(
    backgrounds={"aggregate": 0.08, "residual": 0.47, "simulated": 0.45},
    donors={"houses": 0.3, "traces": 0.3, "simulator": 0.4},
    swap_chance=0.8,
    other_loads=0.5,
    strength=1.0,
)
MIXES: dict[Augmentation, Mix] = {
    "all": _ALL,
    "activations": replace(_ALL, backgrounds={"aggregate": 0.15, "residual": 0.85}, other_loads=0),
    "loads": replace(_ALL, backgrounds={"aggregate": 1}, swap_chance=0),
    "gentle": Mix(
        backgrounds={"aggregate": 0.4, "residual": 0.55, "simulated": 0.05},
        donors={"houses": 0.9, "traces": 0.05, "simulator": 0.05},
        swap_chance=0.6,
        other_loads=0.15,
        strength=0.2,
    ),
}

# Loads are used this many times as often as in a real home, so that a window has more to learn from. Targets and other
# loads gain alike, which keeps the odds between any two that look the same.
_BUSYNESS = 1.5
# How busy one window is follows a gamma distribution of this shape.
_BUSYNESS_SHAPE = 2.0
# Uses that began this long before a window are counted too.
_LEAD_IN_S = HOUR_S
# The share of simulated loads that are American, if the first training house is from REDD and if it is not.
_AMERICAN_SHARE_IN_REDD = 0.85
_AMERICAN_SHARE = 0.2
# The habits of a target appliance that the simulator does not know, and of such a load among the traces.
_UNLISTED_TARGET = Load(LOADS["unknown_load"].programme, 1, 1, uses_per_day=1.5)
_UNLISTED_TRACE = Load(LOADS["unknown_load"].programme, 0.15, 0.15, uses_per_day=1)
# The chances that a home has this many fridges and freezers, if `fridge` stands for all of them.
_COLD_APPLIANCE_CHANCES = {0: 0.03, 1: 0.57, 2: 0.32, 3: 0.08}
# The kinds of trace that are donors of another kind. A washer-dryer is two targets at once, so it is left out.
_TRACE_KINDS = {"freezer": "fridge", "washer_dryer": None}
# A source with fewer plugs of a kind than this is drawn on less, in proportion.
_ENOUGH_PLUGS = 5

# These are the standard deviations of the logarithms of random factors. Motors differ far more than heaters do.
_SPEED_STD = 0.2
_WARP_STD = 0.35
_MOTOR_GAIN_STD = 0.35
_HEATER_GAIN_STD = 0.08
_ALL_DAY_GAIN_STD = 0.2
_RESIDUAL_GAIN_STD = 0.25
# The simulator's loads vary by themselves, so those changes are only this strong for them.
_SIMULATED_STRENGTH = 0.3

# A microwave's transformer has a poor power factor at full power too, which a meter of apparent power sees.
_MICROWAVE_VA_PER_W = (1.0, 1.25)

_BASE_LOAD_RANGE_W = (30, 700)
# Every simulated home has a little noise from its electronics, and some homes of either kind have a lot.
_NOISE_RANGE_W = (0.5, 12)
_LOUD_NOISE_RANGE_W = (12, 220)
_LOUD_NOISE_CHANCE = 0.25


class Composer:
    """Makes scenes from the training houses, which are joined end to end, and from any plug traces."""

    def __init__(
        self,
        houses: Sequence[Recording],
        traces: Sequence[Recording],
        thresholds_w: Mapping[str, float],
        kind: Augmentation,
        fridges: Fridges,
    ) -> None:
        self._mix = MIXES[kind]
        self._fridges = fridges
        self._period_s = houses[0].period_s
        self._american_share = _AMERICAN_SHARE_IN_REDD if houses[0].house.startswith("redd/") else _AMERICAN_SHARE
        self._kinds = kinds_of_targets(thresholds_w)
        self._columns = {kind: column for column, kind in enumerate(self._kinds.values())}
        kind_thresholds_w = {self._kinds[name]: threshold_w for name, threshold_w in thresholds_w.items()}

        parts = [decompose(house, np.array(list(thresholds_w.values()))) for house in houses]
        self._aggregate_w = np.concatenate([house.aggregate_w for house in houses])
        self._residual_w = np.concatenate([part.residual_w for part in parts])
        self._appliance_w = np.concatenate([part.appliance_w for part in parts], axis=1)
        self._known = np.concatenate([part.known for part in parts], axis=1)

        self._plugs = {
            "houses": self._plugs_by_kind(houses, kind_thresholds_w),
            "traces": self._plugs_by_kind(traces, kind_thresholds_w),
        }
        self._loads = LOADS | {
            name: _UNLISTED_TARGET if name in self._columns else _UNLISTED_TRACE
            for plugs in self._plugs.values()
            for name in plugs
            if name not in LOADS
        }
        # A simulated home would only ever show a target that has no donor as OFF, and a model would forget it.
        self._has_donor = np.array([kind in self._loads for kind in self._columns])

    def _plugs_by_kind(
        self, recordings: Sequence[Recording], thresholds_w: Mapping[str, float]
    ) -> dict[str, list[Plug]]:
        plugs = defaultdict(list)
        for recording in recordings:
            for column, name in enumerate(recording.appliances):
                kind = name if name in thresholds_w else self._kinds.get(name, _TRACE_KINDS.get(name, name))
                if kind is None:
                    continue
                threshold_w = thresholds_w.get(kind, default_threshold_w(kind))
                plug = read_plug(recording, column, kind, threshold_w, self._period_s)
                if plug:
                    plugs[kind].append(plug.with_warps(self._mix.strength * _WARP_STD))
        return dict(plugs)

    def compose(self, draws: Draws, rows: Int[np.ndarray, "length"], inside: Bool[np.ndarray, "length"]) -> Scene:
        """A new scene, which may start from these rows of the houses. Only the rows `inside` their segment are real."""
        background = draws.choose(self._mix.backgrounds)
        scene = self._background(draws, background, rows, inside)
        american = draws.chance(self._american_share)
        busyness = _BUSYNESS * draws.rng.gamma(_BUSYNESS_SHAPE) / _BUSYNESS_SHAPE
        other_loads = 1 if background == "simulated" else self._mix.other_loads

        for kind, load in self._loads.items():
            column = self._columns.get(kind)
            if column is None:
                is_added = draws.chance(other_loads * load.share(american))
            elif background == "simulated":
                is_added = draws.chance(load.share(american))
            elif background == "residual" and draws.chance(self._mix.swap_chance) and scene.known[column].any():
                scene.remove(column)
                is_added = draws.chance(load.share(american))
            else:
                is_added = False
            if is_added:
                self._add_load(draws, scene, kind, american, busyness)

        if draws.chance(other_loads * _LOUD_NOISE_CHANCE):
            _add_noise(draws, scene, draws.log_between(*_LOUD_NOISE_RANGE_W))
        return scene

    def _background(
        self, draws: Draws, background: str, rows: Int[np.ndarray, "length"], inside: Bool[np.ndarray, "length"]
    ) -> Scene:
        is_new_meter = background == "simulated" or (background == "residual" and draws.chance(self._mix.strength))
        meter = Meter.draw(draws, self._period_s) if is_new_meter else Meter(self._period_s)
        if background == "simulated":
            base_load_w = np.full(len(rows), draws.log_between(*_BASE_LOAD_RANGE_W), np.float32)
            known = np.repeat(self._has_donor[:, None], len(rows), axis=1)
            scene = Scene(meter, base_load_w, np.zeros(known.shape, np.float32), known)
            _add_noise(draws, scene, draws.log_between(*_NOISE_RANGE_W))
            return scene

        appliance_w = self._appliance_w.take(rows, axis=1)
        if background == "aggregate":
            total_w = self._aggregate_w[rows]
        else:
            gain = draws.factor(self._mix.strength * _RESIDUAL_GAIN_STD)
            total_w = gain * self._residual_w[rows] + appliance_w.sum(axis=0)
        return Scene(meter, total_w, appliance_w, self._known.take(rows, axis=1) & inside)

    def _draw_donor(self, draws: Draws, kind: str, american: bool) -> Donor:
        """Every plug of a source is equally likely, however often its appliance ran."""
        weights = {"simulator": self._mix.donors["simulator"] * (kind in LOADS)}
        for source, plugs_by_kind in self._plugs.items():
            weights[source] = self._mix.donors[source] * min(len(plugs_by_kind.get(kind, ())) / _ENOUGH_PLUGS, 1)
        source = draws.choose(weights)
        if source == "simulator":
            return Simulated(kind, draws.count(0, SIMULATED_MAKES - 1), american)
        plugs = self._plugs[source][kind]
        return plugs[draws.count(0, len(plugs) - 1)]

    def _draw_variation(self, draws: Draws, donor: Donor) -> Variation:
        strength = _SIMULATED_STRENGTH if isinstance(donor, Simulated) else self._mix.strength
        speed = draws.factor(strength * _SPEED_STD)
        if donor.runs_all_day:
            gain = draws.factor(strength * _ALL_DAY_GAIN_STD)
            return Variation(speed, gain, gain)
        return Variation(speed, draws.factor(strength * _MOTOR_GAIN_STD), draws.factor(strength * _HEATER_GAIN_STD))

    def _add_load(self, draws: Draws, scene: Scene, kind: str, american: bool, busyness: float) -> None:
        """Add all that one appliance of this kind does in the window."""
        column = self._columns.get(kind)
        uses_per_day = self._loads[kind].uses_per_day or 0
        uses = draws.rng.poisson(busyness * uses_per_day * (scene.duration_s + _LEAD_IN_S) / DAY_S)
        if not uses and uses_per_day and kind in LOADS:
            return
        donor = self._draw_donor(draws, kind, american)
        if donor.runs_all_day:
            # A house's own plug for all its fridges is a sum already.
            are_several = kind == "fridge" and self._fridges == "all" and not donor.is_resampled
            for number in range(draws.choose(_COLD_APPLIANCE_CHANCES) if are_several else 1):
                if number:
                    donor = self._draw_donor(draws, kind, american)
                self._add_all_day(draws, scene, donor, column)
            return

        variation = self._draw_variation(draws, donor)
        if kind == "microwave" and scene.meter.motor_var_per_w:
            variation = variation._replace(mains_gain=draws.between(*_MICROWAVE_VA_PER_W))
        first_use = draws.count(0, SIMULATED_MAKES)
        for number in range(first_use, first_use + uses):
            use = donor.use(number)
            duration_s = use.duration_s / variation.speed
            start_s = draws.between(-duration_s, scene.duration_s)
            if column is None or scene.is_idle(column, start_s, start_s + duration_s):
                scene.add(use, start_s, variation, column, donor.is_resampled)

    def _add_all_day(self, draws: Draws, scene: Scene, donor: Donor, column: int | None) -> None:
        """Fill the window with a random stretch of a donor, which begins again if it is too short."""
        variation = self._draw_variation(draws, donor)
        use = donor.use(draws.count(0, SIMULATED_MAKES))
        duration_s = use.duration_s / variation.speed
        start_s = -draws.between(0, max(duration_s - scene.duration_s, duration_s / 4))
        while start_s < scene.duration_s:
            scene.add(use, start_s, variation, column, donor.is_resampled)
            start_s += duration_s


def _add_noise(draws: Draws, scene: Scene, std_w: float) -> None:
    """Add electronics that draw a few times `std_w` on average, and wander around that quickly or slowly."""
    length = len(scene.total_w)
    memory = round(draws.log_between(1, 40)) if draws.chance(0.5) else 1
    summed = np.cumsum(draws.rng.standard_normal(length + memory, np.float32))
    scene.total_w += std_w * (3 + (summed[memory:] - summed[:-memory]) / memory**0.5)
