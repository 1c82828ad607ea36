"""Donors: the appliances whose uses can be put into a window. A donor is a real plug or a simulated appliance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from jaxtyping import Float

from data_pipeline.activations import ActivationFinder
from data_pipeline.augmentation.decomposition import without_standby
from data_pipeline.conversions import DAY_S, HOUR_S
from data_pipeline.labels import running_w
from data_pipeline.recording import Recording, runs
from data_pipeline.simulation import catalogue
from data_pipeline.simulation.programme import Draws, Programme

# An appliance that the simulator does not know is taken to run all day if it runs for this share of the time.
_ALL_DAY_SHARE = 0.2
# The readings of such an appliance are cut into days, and a shorter stretch must last this long.
_MIN_STRETCH_S = 2 * HOUR_S
# An appliance of any kind is taken to run all day if one of its uses lasts longer than this.
_LONGEST_USE_S = 3 * DAY_S
# A plug gives at most this many uses or days, to save memory.
_MAX_USES = 100
_MAX_DAYS = 10
# A plug gains this many warped uses, in which the speed changes after each such time.
_WARPED_USES = 50
_WARP_S = 600
# Neighbouring samples become one stage if they differ by less than about 1% of their power plus this many watts.
_LEVEL_KNEE_W = 60
_LEVELS_PER_E_FOLD = 100

# The simulator offers this many appliances of each kind, with this many uses each. They are made when first needed.
SIMULATED_MAKES = 400
_SIMULATED_USES = 3


@dataclass(frozen=True)
class Plug:
    """The uses of one real appliance."""

    uses: Sequence[Programme]
    runs_all_day: bool
    """Whether it cycles as a fridge does. Its uses are then stretches of up to a day."""
    is_resampled: bool
    """Whether its stages are samples of the windows' own period, which must not be averaged a second time."""

    def use(self, number: int) -> Programme:
        return self.uses[number % len(self.uses)]

    def with_warps(self, log_std: float) -> "Plug":
        """The plug with more uses, whose parts are each made longer or shorter, as in other programmes."""
        if self.runs_all_day or self.uses[0].duration_s < _WARP_S:
            return self
        draws = Draws(len(self.uses))
        warped = []
        for number in range(_WARPED_USES):
            use = self.use(number)
            part = ((use.edges_s[:-1] + draws.between(0, _WARP_S)) // _WARP_S).astype(int)
            warped.append(Programme(use.seconds * draws.factors(log_std, part[-1] + 1)[part], use.watts))
        return replace(self, uses=[*self.uses, *warped])


@dataclass(frozen=True)
class Simulated:
    """One simulated appliance."""

    kind: str
    make: int
    american: bool
    is_resampled = False

    @property
    def runs_all_day(self) -> bool:
        return catalogue.LOADS[self.kind].uses_per_day is None

    def use(self, number: int) -> Programme:
        return _remembered_programme(
            self.kind, self.make, 0 if self.runs_all_day else number % _SIMULATED_USES, self.american
        )


Donor = Plug | Simulated
_remembered_programme = lru_cache(maxsize=None)(catalogue.programme)


def _as_programme(watts: Float[np.ndarray, "samples"], period_s: float) -> Programme:
    """Samples as stages. A stretch of nearly constant power becomes one stage with the same energy."""
    levels = np.rint(_LEVELS_PER_E_FOLD * np.log1p(watts / _LEVEL_KNEE_W))
    first_samples = np.flatnonzero(np.diff(levels, prepend=-1))
    counts = np.diff(first_samples, append=len(watts))
    return Programme(counts * float(period_s), np.add.reduceat(watts, first_samples, dtype=np.float64) / counts)


def _days(recording: Recording, column: int) -> list[slice]:
    """The unbroken stretches in which a plug is known, cut into days."""
    day_samples = math.ceil(DAY_S / recording.period_s)
    stretches = []
    for first_row, end_row in recording.segments:
        is_known = ~np.isnan(recording.appliance_w[first_row:end_row, column])
        for start, stop in first_row + runs(is_known):
            stretches += [slice(row, min(row + day_samples, stop)) for row in range(start, stop, day_samples)]
    return [rows for rows in stretches if (rows.stop - rows.start) * recording.period_s >= _MIN_STRETCH_S]


def _activations(
    recording: Recording, kind: str, watts: Float[np.ndarray, "samples"], threshold_w: float
) -> list[slice]:
    """The rows of each use, with the partly filled sample at either end."""
    finder = ActivationFinder(kind, threshold_w, recording.period_s)
    finder.add(recording.time_ms, watts)
    bounds = recording.time_ms.searchsorted(finder.activations()[["start_ms", "end_ms"]].to_numpy())
    return [slice(max(start - 1, 0), stop + 1) for start, stop in bounds]


def read_plug(recording: Recording, column: int, kind: str, threshold_w: float, period_s: float) -> Plug | None:
    """One column of a recording as a donor to windows of `period_s`, or None if its appliance never ran."""
    (min_running_w,) = running_w(np.array([threshold_w]))
    watts = without_standby(recording.appliance_w[:, column], min_running_w)
    is_running = watts >= min_running_w
    if not is_running.any():
        return None

    if kind in catalogue.LOADS:
        runs_all_day = catalogue.LOADS[kind].uses_per_day is None
    else:
        runs_all_day = is_running.sum() > _ALL_DAY_SHARE * np.isfinite(recording.appliance_w[:, column]).sum()
    stretches = [] if runs_all_day else _activations(recording, kind, watts, threshold_w)
    # A computer that is never switched off has no separate uses either.
    if runs_all_day or any((rows.stop - rows.start) * recording.period_s > _LONGEST_USE_S for rows in stretches):
        runs_all_day = True
        stretches = [rows for rows in _days(recording, column) if is_running[rows].any()]
    if not stretches:
        return None

    step = math.ceil(len(stretches) / (_MAX_DAYS if runs_all_day else _MAX_USES))
    uses = [_as_programme(watts[rows], recording.period_s) for rows in stretches[::step]]
    return Plug(uses, bool(runs_all_day), is_resampled=recording.period_s >= period_s)
