"""The equation of every metric.

A metric is computed in two steps. A `*_parts` function gives the quantities that each sample contributes. The caller
adds those up over the samples that it wants to score, and a `*_scores` function turns the sums into metrics. Sums can
be pooled over batches, days and houses, which means of metrics cannot.

The same functions score a finished run in NumPy and choose the best epoch in JAX, so they take the arrays of either.
A metric with nothing to measure, such as the F1 of an appliance that never runs, is NaN.

In the equations, y is an appliance's true power, ŷ its predicted power and x the aggregate, all in watts. N is the
number of samples, Σ_t is a sum over the samples and Σ_k is a sum over the appliances.
"""

from collections.abc import Mapping
from typing import Any

from jaxtyping import Bool, Float, Real, Shaped

from data_pipeline.conversions import HOUR_S

type AnyArray = Any
"""A NumPy or a JAX array. Its `__array_namespace__()` is the module that computes with it: `numpy` or `jax.numpy`."""

# The relative error is divided by at least this, so that it is 0 where the truth and the prediction are both 0 W.
MIN_DIVISOR_W = 1e-9


def _divide(
    numerator: Real[AnyArray, "*shape"], denominator: Real[AnyArray, "*shape"], is_defined: Bool[AnyArray, "*shape"]
) -> Float[AnyArray, "*shape"]:
    """The quotient where it is defined, and NaN elsewhere. Nothing is divided by 0."""
    xp = denominator.__array_namespace__()
    safe_denominator = xp.where(is_defined, denominator, 1)
    return xp.where(is_defined, numerator / safe_denominator, xp.nan)


def appliance_parts(
    predicted_w: Float[AnyArray, "*samples appliances"],
    true_w: Float[AnyArray, "*samples appliances"],
    predicted_on: Bool[AnyArray, "*samples appliances"],
    on: Bool[AnyArray, "*samples appliances"],
) -> dict[str, Shaped[AnyArray, "*samples appliances"]]:
    """What each sample of each appliance adds to the sums that `appliance_scores` takes.

    `on` is the true ON state. The caller must leave out of its sums the samples whose true power is unknown.
    """
    xp = predicted_w.__array_namespace__()
    error_w = abs(predicted_w - true_w)
    larger_w = xp.maximum(predicted_w, true_w)
    return {
        "samples": xp.ones_like(on),
        "error_w": error_w,
        "squared_error": error_w**2,
        "relative_error": error_w / xp.maximum(larger_w, MIN_DIVISOR_W),
        "predicted_w": predicted_w,
        "true_w": true_w,
        "on": on,
        "predicted_on": predicted_on,
        "true_positives": on & predicted_on,
    }


def appliance_scores(
    sums: Mapping[str, Real[AnyArray, "*batch appliances"]],
) -> dict[str, Float[AnyArray, "*batch appliances"]]:
    """Each appliance's metrics, from the sums of `appliance_parts` over the samples.

        mae      = Σ_t |ŷ - y| / N                in watts    RAPC-Net, Equation 21
        rmse     = sqrt(Σ_t (ŷ - y)² / N)         in watts    Equation 22
        sae      = |Σ_t ŷ - Σ_t y| / Σ_t y                    Equation 23
        f1       = 2 TP / (2 TP + FP + FN)                    Equations 24 and 25
        accuracy = (TP + TN) / N                              GRU+BERT, section 4.4
        mre      = Σ_t (|ŷ - y| / max(ŷ, y)) / N              The same, as its authors' code computes it

    TP, TN, FP and FN count the true and false positives and negatives of the ON state. SAE and F1 are NaN for an
    appliance that never runs, where the paper adds a small constant to their denominators.
    """
    samples = sums["samples"]
    is_metered = samples > 0
    has_run = (sums["on"] > 0) & (sums["true_w"] > 0)

    true_positives = sums["true_positives"]
    # The samples that are ON number TP + FN, and those that are predicted ON number TP + FP.
    on_plus_predicted_on = sums["on"] + sums["predicted_on"]
    wrong_states = on_plus_predicted_on - 2 * true_positives
    total_error_w = abs(sums["predicted_w"] - sums["true_w"])
    return {
        "mae": _divide(sums["error_w"], samples, is_metered),
        "rmse": _divide(sums["squared_error"], samples, is_metered) ** 0.5,
        "sae": _divide(total_error_w, sums["true_w"], has_run),
        "f1": _divide(2 * true_positives, on_plus_predicted_on, has_run),
        "accuracy": _divide(samples - wrong_states, samples, is_metered),
        "mre": _divide(sums["relative_error"], samples, is_metered),
    }


def joint_parts(
    predicted_w: Float[AnyArray, "*samples appliances"],
    true_w: Float[AnyArray, "*samples appliances"],
    known: Bool[AnyArray, "*samples appliances"],
    aggregate_w: Float[AnyArray, "*samples"],
    period_s: int | float,
) -> dict[str, Shaped[AnyArray, "*samples"]]:
    """What each sample adds to the sums that `joint_scores` takes.

    `known` is False where an appliance's true power is unknown, and the error of the target sum leaves that appliance
    out. The excess over the aggregate needs no truth, so it covers every appliance that is predicted.
    """
    xp = predicted_w.__array_namespace__()
    signed_error_w = xp.where(known, predicted_w - true_w, 0)
    excess_w = xp.maximum(predicted_w.sum(axis=-1) - aggregate_w, 0)
    return {
        "samples": xp.ones_like(aggregate_w),
        "labelled_samples": known.any(axis=-1),
        "target_sum_error_w": abs(signed_error_w.sum(axis=-1)),
        "violations": excess_w > 0,
        "excess_wh": excess_w * period_s / HOUR_S,
    }


def joint_scores(sums: Mapping[str, Real[AnyArray, "*batch"]]) -> dict[str, Float[AnyArray, "*batch"]]:
    """The metrics of all appliances together, from the sums of `joint_parts` over the samples.

        target_sum_mae = Σ_t |Σ_k ŷ - Σ_k y| / N                 in watts         RAPC-Net, Equation 26
        over_ratio     = 100 Σ_t [Σ_k ŷ > x] / N                 in per cent      Equation 27
        violation_wh   = Σ_t max(Σ_k ŷ - x, 0) period_s / 3600   in watt-hours    Equation 28

    In the first, N counts only the samples in which the true power of at least one appliance is known.
    """
    samples = sums["samples"]
    labelled_samples = sums["labelled_samples"]
    return {
        "target_sum_mae": _divide(sums["target_sum_error_w"], labelled_samples, labelled_samples > 0),
        "over_ratio": _divide(100 * sums["violations"], samples, samples > 0),
        "violation_wh": sums["excess_wh"],
    }
