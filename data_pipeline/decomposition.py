"""Takes the training houses apart into the loads from which `augmentation` builds new windows.

A house's aggregate is the sum of its target appliances and a *residual*, which is everything else. The residual in
turn is a slowly changing base load, with large loads such as ovens and showers on top of it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int, Real
from scipy import ndimage

from data_pipeline.labels import running_w

# An appliance that runs for more than this share of the time, such as a fridge, is always cycling.
_ALWAYS_CYCLING_SHARE = 0.2
# An anchor is a sample in which an appliance draws at least this share of its high power, which is this quantile of
# its power while it runs.
_ANCHOR_SHARE = 0.3
_HIGH_POWER_QUANTILE = 0.9
# A house gives activations of an appliance only if its anchors cover more time than this.
_MIN_ANCHORS_S = 80
# Lists of anchors are thinned to this length, to save memory.
_MAX_ANCHORS = 100_000

# The base load is the lowest power within this time.
_BASE_LOAD_S = 7200
# The residual never falls below this share of the aggregate's base load.
_MIN_BASE_SHARE = 0.8
# A large load stands at least this far above the base load.
_LARGE_LOAD_W = 400
# Within a few samples of an appliance's step of this size, the residual is replaced by its running median.
_STEP_W = 40
_NEAR_STEP_SAMPLES = 5
_MEDIAN_SAMPLES = 9


@dataclass(frozen=True)
class Decomposition:
    """The loads of all training houses, joined end to end.

    The appliance is the first axis here, because augmentation reads one appliance at a time. An *anchor* is a row in
    which a load is clearly at work, so the stretch around it holds an activation.
    """

    appliance_w: Float[np.ndarray, "appliances samples"]
    """Each appliance's power without its standby draw, in watts. It is 0 where the appliance is unknown."""
    on: Bool[np.ndarray, "appliances samples"]
    known: Bool[np.ndarray, "appliances samples"]
    anchors: list[list[np.ndarray]]
    """For each appliance, an array of anchors from each house in which it ran."""
    always_cycling: list[bool]
    """Whether each appliance cycles all day, as a fridge does, and so has no separate uses."""
    residual_w: Float[np.ndarray, "samples"]
    """The aggregate minus the appliances, in watts."""
    large_load_w: Float[np.ndarray, "samples"]
    """The residual's large loads alone, in watts."""
    large_load_anchors: Int[np.ndarray, "anchors"]


def _thin(rows: Int[np.ndarray, "rows"]) -> Int[np.ndarray, "fewer_rows"]:
    """Return at most `_MAX_ANCHORS` of the rows, evenly spaced."""
    step = len(rows) // _MAX_ANCHORS + 1
    return rows[::step].copy()


def _without_standby(
    watts: Float[np.ndarray, "samples"], known: Bool[np.ndarray, "samples"], is_idle: Bool[np.ndarray, "samples"]
) -> Float[np.ndarray, "samples"]:
    """Subtract one house's standby draw. It cannot be told from the base load, so it belongs to the residual."""
    idle_w = watts[known & is_idle]
    standby_w = np.median(idle_w) if len(idle_w) else 0
    return np.maximum(watts - standby_w, 0)


def _find_anchors(
    watts: Float[np.ndarray, "samples"],
    is_running: Bool[np.ndarray, "samples"],
    houses: Sequence[slice],
    period_s: float,
) -> list[np.ndarray]:
    """Return one appliance's anchors in each house that has enough of them."""
    if not is_running.any():
        return []
    high_w = np.quantile(watts[is_running], _HIGH_POWER_QUANTILE)
    is_anchor = is_running & (watts >= _ANCHOR_SHARE * high_w)
    anchors = []
    for house in houses:
        rows = house.start + _thin(np.flatnonzero(is_anchor[house]))
        if len(rows) * period_s > _MIN_ANCHORS_S:
            anchors.append(rows)
    return anchors


def _residual_w(
    aggregate_w: Float[np.ndarray, "samples"], appliance_w: Float[np.ndarray, "appliances samples"], base_samples: int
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
    base_load_w = ndimage.minimum_filter1d(aggregate_w, base_samples)
    return np.maximum(residual_w, _MIN_BASE_SHARE * base_load_w)


def decompose(
    aggregate_w: Float[np.ndarray, "samples"],
    appliance_w: Float[np.ndarray, "samples appliances"],
    on: Bool[np.ndarray, "samples appliances"],
    threshold_w: Real[np.ndarray, "appliances"],
    houses: Sequence[slice],
    period_s: float,
) -> Decomposition:
    """Take houses that are joined end to end apart into their loads. `houses` gives the rows of each one."""
    known = np.ascontiguousarray(~np.isnan(appliance_w.T))
    target_w = np.nan_to_num(appliance_w.T.copy(), copy=False)

    anchors = []
    always_cycling = []
    for watts, is_known, min_running_w in zip(target_w, known, running_w(threshold_w), strict=True):
        for house in houses:
            watts[house] = _without_standby(watts[house], is_known[house], watts[house] < min_running_w)
        is_running = watts >= min_running_w
        anchors.append(_find_anchors(watts, is_running, houses, period_s))
        always_cycling.append(bool(is_running.sum() > _ALWAYS_CYCLING_SHARE * is_known.sum()))

    # The filters are centred, so their length must be odd.
    base_samples = 2 * (int(_BASE_LOAD_S // period_s) // 2) + 1
    residual_w = _residual_w(aggregate_w, target_w, base_samples)
    above_base_w = residual_w - ndimage.grey_opening(residual_w, base_samples)
    large_load_w = np.where(above_base_w > _LARGE_LOAD_W, above_base_w, 0)

    return Decomposition(
        appliance_w=target_w,
        on=on.T.copy(),
        known=known,
        anchors=anchors,
        always_cycling=always_cycling,
        residual_w=residual_w,
        large_load_w=large_load_w,
        large_load_anchors=_thin(np.flatnonzero(large_load_w)),
    )
