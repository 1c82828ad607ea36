"""True and predicted power on the same samples."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

ALWAYS_OFF = "always-off"


@dataclass(frozen=True)
class Predictions:
    """`samples` has house, timestamp and aggregate, and each appliance's `_true` watts and `_on` label.

    `watts` maps (model, seed) to [samples, appliances].
    """

    samples: pd.DataFrame
    watts: dict[tuple[str, int], np.ndarray]
    thresholds_w: dict[str, float]
    period_s: float

    @property
    def appliances(self) -> list[str]:
        return list(self.thresholds_w)

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(model for model, _ in self.watts))

    @property
    def metered(self) -> list[str]:
        return [name for name in self.appliances if self.samples[f"{name}_true"].notna().any()]

    def truth(self, suffix: str) -> np.ndarray:
        return self.samples[[f"{name}_{suffix}" for name in self.appliances]].to_numpy()

    def with_always_off(self) -> "Predictions":
        nothing = np.zeros((len(self.samples), len(self.appliances)), np.float32)
        return replace(self, watts=self.watts | {(ALWAYS_OFF, 0): nothing})

    def to_frame(self) -> pd.DataFrame:
        """One row per seed and sample. A sweep has a `model` column as well."""
        frames = [
            self.samples.assign(**dict(zip(self.appliances, watts.T, strict=True)), model=model, seed=seed)
            for (model, seed), watts in self.watts.items()
        ]
        powers = [f"{name}{suffix}" for name in self.appliances for suffix in ("", "_true", "_on")]
        swept = ["model"] if any("[" in model for model in self.models) else []
        return pd.concat(frames, ignore_index=True)[[*swept, "seed", "house", "timestamp", "aggregate", *powers]]

    @classmethod
    def from_frame(
        cls, frame: pd.DataFrame, model: str, thresholds_w: dict[str, float], period_s: float
    ) -> "Predictions":
        named = frame if "model" in frame else frame.assign(model=model)
        groups = dict(iter(named.groupby(["model", "seed"], sort=False)))
        watts = {(str(name), int(seed)): rows[list(thresholds_w)].to_numpy() for (name, seed), rows in groups.items()}
        samples = next(iter(groups.values())).drop(columns=["model", "seed", *thresholds_w])
        return cls(samples.reset_index(drop=True), watts, thresholds_w, period_s)
