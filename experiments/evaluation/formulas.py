"""Every metric, as per-sample parts and a formula on their sums.

Sums pool across houses and days, which is what a bootstrap resamples. The functions take NumPy or JAX
arrays. A metric with nothing to measure is NaN.
"""

from collections.abc import Mapping
from typing import Any

Parts = Mapping[str, Any]


def _ratio(top: Any, bottom: Any, defined: Any) -> Any:
    xp = bottom.__array_namespace__()
    return xp.where(defined, top / xp.where(defined, bottom, 1), xp.nan)


def appliance_parts(predicted_w: Any, true_w: Any, predicted_on: Any, on: Any) -> Parts:
    xp = predicted_w.__array_namespace__()
    error_w = abs(predicted_w - true_w)
    return {
        "samples": xp.ones_like(on),
        "error_w": error_w,
        "squared_error": error_w**2,
        "relative_error": error_w / xp.maximum(xp.maximum(predicted_w, true_w), 1e-9),
        "predicted_w": predicted_w,
        "true_w": true_w,
        "on": on,
        "predicted_on": predicted_on,
        "hits": on & predicted_on,
    }


def appliance_scores(sums: Parts) -> Parts:
    """RAPC-Net's Equations 21-25, and the accuracy and MRE of GRU+BERT's section 4.4."""
    samples, claimed = sums["samples"], sums["on"] + sums["predicted_on"]
    metered, ran = samples > 0, (sums["on"] > 0) & (sums["true_w"] > 0)
    return {
        "mae": _ratio(sums["error_w"], samples, metered),
        "rmse": _ratio(sums["squared_error"], samples, metered) ** 0.5,
        "sae": _ratio(abs(sums["predicted_w"] - sums["true_w"]), sums["true_w"], ran),
        "f1": _ratio(2 * sums["hits"], claimed, ran),
        "accuracy": _ratio(samples - claimed + 2 * sums["hits"], samples, metered),
        "mre": _ratio(sums["relative_error"], samples, metered),
    }


def joint_parts(predicted_w: Any, true_w: Any, known: Any, aggregate_w: Any, period_s: Any) -> Parts:
    """The target sum covers the metered appliances. Feasibility covers all that are predicted."""
    xp = predicted_w.__array_namespace__()
    excess_w = xp.maximum(predicted_w.sum(axis=-1) - aggregate_w, 0)
    return {
        "samples": xp.ones_like(aggregate_w),
        "labelled": known.any(axis=-1),
        "sum_error_w": abs(xp.where(known, predicted_w - true_w, 0).sum(axis=-1)),
        "over": excess_w > 0,
        "excess_wh": excess_w * period_s / 3600,
    }


def joint_scores(sums: Parts) -> Parts:
    """RAPC-Net's Equations 26-28. Over-ratio is in per cent."""
    return {
        "target_sum_mae": _ratio(sums["sum_error_w"], sums["labelled"], sums["labelled"] > 0),
        "over_ratio": _ratio(100 * sums["over"], sums["samples"], sums["samples"] > 0),
        "violation_wh": sums["excess_wh"],
    }
