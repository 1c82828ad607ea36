"""What a paper's table is made of."""

from dataclasses import dataclass
from typing import Literal

from data_pipeline.appliances import APPLIANCES
from data_pipeline.labels import Labels


@dataclass(frozen=True)
class Row:
    """Rows that differ only in `numbers` train as one sweep."""

    label: str
    model: str
    settings: tuple[str, ...] = ()
    numbers: str | None = None
    epochs: int | None = None


@dataclass(frozen=True)
class Split:
    """Houses of one data set. `train_days` is about how much training data the paper had."""

    dataset: str
    train: tuple[str, ...]
    val: tuple[str, ...]
    test: tuple[str, ...]
    train_days: float = 0


@dataclass(frozen=True)
class Preset:
    """One table. Its published numbers are `published/<published or its name>.csv`.

    With no split, the table measures untrained networks. `separately` trains one network per appliance, and
    `by_appliance` gives each appliance its rows. `scored_on` is the split's own test or training houses, or the
    test houses of another split, taken at their own period. `quoted_only` names models that cannot be rebuilt.
    """

    title: str
    rows: tuple[Row, ...]
    metrics: tuple[str, ...]
    split: Split | None = None
    appliances: tuple[str, ...] = APPLIANCES
    seeds: tuple[int, ...] = (0,)
    labels: Labels = "raw"
    edges: Literal["pad", "drop"] = "drop"
    separately: bool = False
    by_appliance: bool = False
    scored_on: Literal["test", "train"] | Split = "test"
    passes: int = 1500
    published: str = ""
    quoted_only: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
