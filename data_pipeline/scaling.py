"""The statistics of a model's training data, with which it scales its inputs and outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np
from jaxtyping import Float

from data_pipeline.appliances import APPLIANCES, THRESHOLDS_W
from data_pipeline.labels import UKDALE_RULES, Labelled, rule

# Models divide by these statistics, so none may be smaller than this.
_MIN_SCALE_W = 1.0
# An appliance that no training house meters has nothing to measure, so it takes the statistics of a typical large one.
_UNMETERED_STD_W = 300.0
_UNMETERED_ON_RATIO = 0.05
_UNMETERED_PEAK_W = 12_000.0


def _repeat_to_length[Value](values: Sequence[Value], length: int) -> tuple[Value, ...]:
    return tuple(islice(cycle(values), length))


@dataclass(frozen=True)
class Scaling:
    """What a model knows of its training data. Each sequence holds one value for each appliance.

    The defaults describe a nominal house, for models that have not been trained. Saved models store the fields under
    these names, so renaming one needs a migration.
    """

    appliances: Sequence[str] = APPLIANCES
    """The names of the appliances, in the order of the model's outputs."""
    period_s: float = 8.0
    """The time between two samples."""
    aggregate_mean_w: float = 500.0
    """The mean of the aggregate, which is the power of the whole home."""
    aggregate_std_w: float = 800.0
    """The standard deviation of the aggregate."""
    residual_std_w: float = 700.0
    """The standard deviation of the residual, which is the aggregate minus the target appliances."""
    std_w: Sequence[float] = (45.0, 200.0, 300.0, 70.0, 220.0)
    """The standard deviation of each appliance's power."""
    on_ratio: Sequence[float] = (0.4, 0.04, 0.05, 0.004, 0.007)
    """The share of its known samples in which each appliance is ON."""
    threshold_w: Sequence[float] = tuple(THRESHOLDS_W.values())
    """The power from which each appliance is ON."""
    limit_w: Sequence[float] = tuple(UKDALE_RULES[name].limit_w for name in APPLIANCES)
    """Each appliance's highest power: its limit in GRU+BERT's Table 2, or else its peak in the training data."""
    on_weight: Sequence[float] = tuple(UKDALE_RULES[name].on_weight for name in APPLIANCES)
    """Each appliance's weight of the ON term in GRU+BERT's loss."""

    @classmethod
    def nominal(cls, count: int) -> "Scaling":
        """Return the nominal house with `count` appliances. After the fifth, the same five repeat."""
        house = cls()
        return cls(
            appliances=_repeat_to_length(house.appliances, count),
            std_w=_repeat_to_length(house.std_w, count),
            on_ratio=_repeat_to_length(house.on_ratio, count),
            threshold_w=_repeat_to_length(house.threshold_w, count),
            limit_w=_repeat_to_length(house.limit_w, count),
            on_weight=_repeat_to_length(house.on_weight, count),
        )

    @property
    def thresholds_w(self) -> dict[str, float]:
        """Each appliance's threshold, by its name."""
        return dict(zip(self.appliances, self.threshold_w, strict=True))


def _std_w(watts: Float[np.ndarray, "samples"]) -> float:
    """Return the standard deviation of the known samples."""
    return max(float(np.nanstd(watts, dtype=np.float64)), _MIN_SCALE_W)


def _appliance_statistics(
    watts: Float[np.ndarray, "samples"], on_count: int | np.integer
) -> tuple[float, float, float]:
    """Return an appliance's standard deviation in watts, the share of its known samples that are ON, and its peak."""
    known_count = np.count_nonzero(~np.isnan(watts))
    if known_count == 0:
        return _UNMETERED_STD_W, _UNMETERED_ON_RATIO, _UNMETERED_PEAK_W
    return _std_w(watts), float(on_count / known_count), max(float(np.nanmax(watts)), _MIN_SCALE_W)


def measure(training: Sequence[Labelled], thresholds_w: Mapping[str, float]) -> Scaling:
    """Measure the statistics of a training split. Its first house decides the period and which rules apply."""
    first = training[0].recording
    aggregate_w = np.concatenate([part.recording.aggregate_w for part in training])
    appliance_w = np.concatenate([part.recording.appliance_w for part in training])
    residual_std_w = _std_w(np.maximum(aggregate_w - np.nansum(appliance_w, axis=1), 0))

    on_counts = np.sum([part.on.sum(axis=0) for part in training], axis=0)
    std_w, on_ratio, peak_w = zip(*map(_appliance_statistics, appliance_w.T, on_counts, strict=True), strict=True)

    rules = [rule(first.house, name) for name in first.appliances]
    rule_limit_w = np.array([appliance_rule.limit_w for appliance_rule in rules], np.float64)
    limit_w = np.where(np.isfinite(rule_limit_w), rule_limit_w, peak_w)

    return Scaling(
        appliances=list(first.appliances),
        period_s=first.period_s,
        aggregate_mean_w=float(aggregate_w.mean(dtype=np.float64)),
        aggregate_std_w=_std_w(aggregate_w),
        residual_std_w=residual_std_w,
        std_w=list(std_w),
        on_ratio=list(on_ratio),
        threshold_w=[thresholds_w[name] for name in first.appliances],
        limit_w=limit_w.tolist(),
        on_weight=[float(appliance_rule.on_weight) for appliance_rule in rules],
    )
