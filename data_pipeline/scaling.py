"""What a model needs to know of its training data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from data_pipeline.appliances import APPLIANCES, THRESHOLDS_W
from data_pipeline.labels import UKDALE_RULES, Labelled, rule


@dataclass(frozen=True)
class Scaling:
    """Sequences hold one value per appliance. The defaults describe a nominal house, for untrained models."""

    appliances: Sequence[str] = APPLIANCES
    period_s: float = 8.0
    aggregate_mean_w: float = 500.0
    aggregate_std_w: float = 800.0
    residual_std_w: float = 700.0
    std_w: Sequence[float] = (45.0, 200.0, 300.0, 70.0, 220.0)
    on_ratio: Sequence[float] = (0.4, 0.04, 0.05, 0.004, 0.007)
    threshold_w: Sequence[float] = tuple(THRESHOLDS_W.values())
    limit_w: Sequence[float] = tuple(UKDALE_RULES[name].limit_w for name in APPLIANCES)
    on_weight: Sequence[float] = tuple(UKDALE_RULES[name].on_weight for name in APPLIANCES)

    @classmethod
    def nominal(cls, count: int) -> "Scaling":
        """The nominal house with `count` appliances, which repeat after the fifth."""
        lists = {name: value for name, value in vars(cls()).items() if isinstance(value, tuple)}
        return replace(cls(), **{name: (value * count)[:count] for name, value in lists.items()})  # type: ignore[arg-type]

    @property
    def thresholds_w(self) -> dict[str, float]:
        return dict(zip(self.appliances, self.threshold_w, strict=True))


def _spread(watts: np.ndarray) -> float:
    return max(float(np.nanstd(watts, dtype=np.float64)), 1.0)


def measure(training: Sequence[Labelled], thresholds_w: Mapping[str, float]) -> Scaling:
    """Statistics of the training split. The first house decides the period and Table 2's rules."""
    first = training[0].recording
    aggregate_w = np.concatenate([part.recording.aggregate_w for part in training])
    target_w = np.concatenate([part.recording.appliance_w for part in training])
    on = sum(part.on.sum(axis=0) for part in training)
    rules = [rule(first.house, name) for name in first.appliances]
    peaks_w = np.maximum(np.nanmax(target_w, axis=0), 1.0)
    return Scaling(
        appliances=list(first.appliances),
        period_s=first.period_s,
        aggregate_mean_w=float(aggregate_w.mean(dtype=np.float64)),
        aggregate_std_w=_spread(aggregate_w),
        residual_std_w=_spread(np.maximum(aggregate_w - np.nansum(target_w, axis=1), 0)),
        std_w=[_spread(column) for column in target_w.T],
        on_ratio=(on / (~np.isnan(target_w)).sum(axis=0)).tolist(),
        threshold_w=[thresholds_w[name] for name in first.appliances],
        limit_w=[float(r.limit_w if r.limit_w < np.inf else w) for r, w in zip(rules, peaks_w, strict=True)],
        on_weight=[float(r.on_weight) for r in rules],
    )
