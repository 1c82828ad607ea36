"""True and predicted power on the same samples, and their layout in a run's `predictions.parquet`."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

ALWAYS_OFF = "always-off"
"""The name of the baseline that predicts 0 W everywhere."""


@dataclass(frozen=True)
class Predictions:
    """The estimates of one or more models and seeds, beside the truth."""

    samples: pd.DataFrame
    """One row for each sample: `house`, `timestamp`, `aggregate`, and each appliance's `NAME_true` and `NAME_on`."""
    watts: dict[tuple[str, int], np.ndarray]
    """For each model's name and seed, its estimates in watts: [samples, appliances]."""
    thresholds_w: dict[str, float]
    """The power at which each appliance counts as ON, in the order of the estimates' columns."""
    period_s: float

    @property
    def appliances(self) -> list[str]:
        """The appliances' names, in the order of the estimates' columns."""
        return list(self.thresholds_w)

    @property
    def models(self) -> list[str]:
        """The models' names. Each variant of a sweep is a model of its own, such as `rapc[lambda_agg=0.1]`."""
        return list(dict.fromkeys(model for model, _ in self.watts))

    @property
    def metered(self) -> list[str]:
        """The appliances whose true power is known in at least one sample."""
        return [name for name in self.appliances if self.samples[f"{name}_true"].notna().any()]

    def truth(self, suffix: Literal["true", "on"]) -> np.ndarray:
        """The true watts or the ON labels: [samples, appliances]."""
        return self.samples[[f"{name}_{suffix}" for name in self.appliances]].to_numpy()

    def with_always_off(self) -> Self:
        """These predictions with the always-off baseline added as one more model."""
        zeros_w = np.zeros((len(self.samples), len(self.appliances)), np.float32)
        return replace(self, watts=self.watts | {(ALWAYS_OFF, 0): zeros_w})

    def to_frame(self) -> pd.DataFrame:
        """The table that is stored, with one row for each seed and sample. A sweep's has a `model` column as well."""
        frames = []
        for (model, seed), watts in self.watts.items():
            estimates = dict(zip(self.appliances, watts.T, strict=True))
            frames.append(self.samples.assign(**estimates, model=model, seed=seed))

        has_variants = any("[" in model for model in self.models)
        columns = ["model"] if has_variants else []
        columns += ["seed", "house", "timestamp", "aggregate"]
        for name in self.appliances:
            columns += [name, f"{name}_true", f"{name}_on"]
        return pd.concat(frames, ignore_index=True)[columns]

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, model: str, thresholds_w: dict[str, float], period_s: float) -> Self:
        """Read what `to_frame` gave. `model` names the rows if the table has no `model` column."""
        if "model" not in frame:
            frame = frame.assign(model=model)
        appliances = list(thresholds_w)
        watts = {}
        for (name, seed), rows in frame.groupby(["model", "seed"], sort=False):
            watts[str(name), int(seed)] = rows[appliances].to_numpy()
        # Every model and seed has the same samples, so the last one's rows serve for all.
        samples = rows.drop(columns=["model", "seed", *appliances]).reset_index(drop=True)
        return cls(samples, watts, thresholds_w, period_s)
