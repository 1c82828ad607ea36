"""Works out how often a series' readings come, and whether its logger writes only on change."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from data_pipeline.errors import InputError
from data_pipeline.hold import MAX_SILENCE_S
from data_pipeline.meters.series import Series

DEFAULT_HOLD_S = 600.0
MAX_HOLD_S = 86_400
# A period may exceed its limit by this factor. A script that sleeps for a minute between polls writes every 61 s or so.
DRIFT = 1.2

# The steps of a long series are sampled from about this many stretches of about this many readings.
_SAMPLED_STRETCHES = 30
_STRETCH_READINGS = 10_000
# Steps are regular if enough of them lie within a second of their median, or within this share of it.
_REGULAR_TOLERANCE = 0.2
_MIN_REGULAR_SHARE = 0.7
# A step of this many periods has skipped a reading. A logger that writes on change skips more than this share.
_SKIP_PERIODS = 1.5
_MIN_SKIPPED_SHARE = 0.05
_MIN_STEPS_FOR_ON_CHANGE = 20
_SHORT_STEP_QUANTILE = 0.25


class Timing(NamedTuple):
    """How often a logger writes."""

    period_s: float
    hold_s: float | None
    """For a logger that writes only on change, the longest time for which a reading holds. Otherwise None."""

    @property
    def longest_step_s(self) -> float:
        """The longest time between two readings that is not a gap."""
        return self.hold_s or MAX_SILENCE_S + self.period_s


def check_hold(hold_s: float | None) -> None:
    """Raise an InputError if the user's `--hold-s` is out of range."""
    if hold_s is not None and not 0 < hold_s <= MAX_HOLD_S:
        raise InputError(f"--hold-s must lie above 0, and at most {MAX_HOLD_S:,} seconds.")


def check_period(period_s: float, max_period_s: float) -> None:
    """Raise an InputError if readings come less often than every `max_period_s`, give or take some drift."""
    if period_s > DRIFT * max_period_s:
        raise InputError(
            f"it has a reading every {period_s:g} s, which is too coarse to tell appliances apart. "
            f"One every {max_period_s:g} s or faster is needed."
        )


def steps_s(time_ms: Int[np.ndarray, "readings"]) -> Float[np.ndarray, "steps"]:
    """Return the seconds between distinct times, which may be out of order. A long series is only sampled."""
    stretches = np.array_split(time_ms, max(len(time_ms) // _STRETCH_READINGS, 1))
    sampled = stretches[:: max(len(stretches) // _SAMPLED_STRETCHES, 1)]
    steps_ms = np.concatenate([np.diff(np.sort(stretch, kind="stable")) for stretch in sampled])
    if not steps_ms.any():
        raise InputError("it has readings at one time only. Export some hours at least.")
    return steps_ms[steps_ms > 0] / 1000


def short_step_s(steps: Float[np.ndarray, "steps"]) -> int:
    """Return the lower quartile of the steps in whole seconds, which is the period of a logger that skips readings."""
    return round(np.quantile(steps, _SHORT_STEP_QUANTILE))


def is_regular(steps: Float[np.ndarray, "steps"]) -> bool:
    """Return whether most steps, which are in seconds, have about the same length."""
    median_s = np.median(steps)
    tolerance_s = max(1, _REGULAR_TOLERANCE * median_s)
    return bool((np.abs(steps - median_s) <= tolerance_s).mean() > _MIN_REGULAR_SHARE)


def _writes_on_change(series: Series, steps: Float[np.ndarray, "steps"]) -> bool:
    """Return whether a logger skips many of its steps and never repeats a value."""
    skipped_share = (steps > _SKIP_PERIODS * np.median(steps)).mean()
    if skipped_share <= _MIN_SKIPPED_SHARE or len(steps) <= _MIN_STEPS_FOR_ON_CHANGE:
        return False
    return bool((series.values[1:] != series.values[:-1]).all())


def timing(series: Series, hold_s: float | None) -> Timing:
    """Return a series' timing, with its period in whole seconds. Giving `hold_s` says that it is written on change."""
    steps = steps_s(series.time_ms)
    if hold_s or _writes_on_change(series, steps):
        return Timing(float(max(short_step_s(steps), 1)), hold_s or DEFAULT_HOLD_S)
    period_s = np.median(steps)
    if not is_regular(steps) and period_s < MAX_SILENCE_S:
        # Readings that come in bursts, 2 s and then 13 s apart, have no usual step.
        period_s = steps[steps < MAX_SILENCE_S].mean()
    return Timing(float(max(round(period_s), 1)), hold_s=None)
