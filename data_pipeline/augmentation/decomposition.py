"""Takes a house apart into its target appliances and a *residual*, which is everything else."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Real
from scipy import ndimage

from data_pipeline.labels import running_w
from data_pipeline.recording import Recording

# The base load is the lowest power within this time. The residual never falls below this share of the aggregate's.
_BASE_LOAD_S = 7200
_MIN_BASE_SHARE = 0.8
# Within a few samples of an appliance's step of this size, the residual is replaced by its running median.
_STEP_W = 40
_NEAR_STEP_SAMPLES = 5
_MEDIAN_SAMPLES = 9
# Even the briefest appliance is taken to run for this long.
_SHORTEST_USE_S = 60


class Footprint(NamedTuple):
    """Any use of the appliance draws `watts` for `seconds` in a row, and is over within `within_s` of that."""

    watts: float
    seconds: float
    within_s: float


# Where the residual lacks an appliance's footprint, the appliance is off, even in a house that does not meter it.
_FOOTPRINTS = {
    "washing_machine": Footprint(watts=300, seconds=120, within_s=5400),
    "dishwasher": Footprint(watts=600, seconds=300, within_s=3600),
    "microwave": Footprint(watts=400, seconds=0, within_s=60),
    "kettle": Footprint(watts=800, seconds=0, within_s=60),
    "tumble_dryer": Footprint(watts=1400, seconds=420, within_s=2400),
    "car_charger": Footprint(watts=3000, seconds=1800, within_s=1800),
    "electric_shower": Footprint(watts=5500, seconds=60, within_s=120),
    "heating_cooling": Footprint(watts=400, seconds=300, within_s=600),
}
# These homes were measured from 2012 to 2015. They are taken to have no car charger, heat pump or air conditioner.
_ABSENT = dict.fromkeys(("refit", "ukdale"), ("car_charger", "heating_cooling"))


@dataclass(frozen=True)
class Decomposition:
    """One house's loads, in watts. The appliance is the first axis here."""

    appliance_w: Float[np.ndarray, "appliances samples"]
    """Each appliance's power without its standby draw. It is 0 where the appliance is not metered."""
    known: Bool[np.ndarray, "appliances samples"]
    """Where `appliance_w` is right, because the appliance is metered or cannot be running."""
    residual_w: Float[np.ndarray, "samples"]


def without_standby(watts: Float[np.ndarray, "samples"], min_running_w: float) -> Float[np.ndarray, "samples"]:
    """A plug's power above its standby draw, which cannot be told from the base load. NaN becomes 0."""
    idle_w = watts[watts < min_running_w]
    standby_w = np.median(idle_w) if len(idle_w) else 0
    return np.fmax(watts - standby_w, 0)


def _odd_samples(seconds: float, period_s: float) -> int:
    """The length of a centred filter that covers about this time."""
    return 2 * int(seconds / period_s / 2) + 1


def _residual_w(
    aggregate_w: Float[np.ndarray, "samples"], appliance_w: Float[np.ndarray, "appliances samples"], period_s: float
) -> Float[np.ndarray, "samples"]:
    """Subtract the appliances from the aggregate, and remove the spikes that this leaves.

    A plug and the mains meter see a step at slightly different times, so their difference has a spike at each step.
    """
    residual_w = aggregate_w - appliance_w.sum(axis=0)
    is_step = np.zeros(len(aggregate_w), bool)
    for watts in appliance_w:
        is_step |= np.abs(np.diff(watts, prepend=watts[0])) > _STEP_W
    is_near_step = ndimage.maximum_filter1d(is_step, _NEAR_STEP_SAMPLES)
    residual_w = np.where(is_near_step, ndimage.median_filter(residual_w, _MEDIAN_SAMPLES), residual_w)
    base_load_w = ndimage.minimum_filter1d(aggregate_w, _odd_samples(_BASE_LOAD_S, period_s))
    return np.maximum(residual_w, _MIN_BASE_SHARE * base_load_w)


def _may_run(
    footprint: Footprint, residual_w: Float[np.ndarray, "samples"], period_s: float
) -> Bool[np.ndarray, "samples"]:
    """Where a use of an appliance with this footprint could be hidden in the residual."""
    # A use that is shorter than a sample raises its mean by less.
    share_of_sample = min(max(footprint.seconds, _SHORTEST_USE_S) / period_s, 1)
    is_high = residual_w >= share_of_sample * footprint.watts + np.median(residual_w) / 2
    stays_high = ndimage.minimum_filter1d(is_high, _odd_samples(footprint.seconds, period_s))
    return ndimage.maximum_filter1d(stays_high, _odd_samples(footprint.seconds + 2 * footprint.within_s, period_s))


def decompose(house: Recording, threshold_w: Real[np.ndarray, "appliances"]) -> Decomposition:
    """Take a house apart."""
    plugs_w = zip(house.appliance_w.T, running_w(threshold_w), strict=True)
    appliance_w = np.array([without_standby(watts, min_running_w) for watts, min_running_w in plugs_w], np.float32)
    residual_w = _residual_w(house.aggregate_w, appliance_w, house.period_s)

    known = np.ascontiguousarray(~np.isnan(house.appliance_w.T))
    absent = _ABSENT.get(house.house.partition("/")[0], ())
    for name, is_known in zip(house.appliances, known, strict=True):
        if name in absent:
            is_known[:] = True
        elif name in _FOOTPRINTS and not is_known.any():
            is_known |= ~_may_run(_FOOTPRINTS[name], residual_w, house.period_s)
    return Decomposition(appliance_w, known, residual_w)
