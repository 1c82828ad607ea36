"""What a paper's table is made of."""

from dataclasses import dataclass
from typing import Literal

from data_pipeline.appliances import APPLIANCES
from data_pipeline.choices import Labels, UkdaleMains


@dataclass(frozen=True)
class Split:
    """Houses of one data set. `train_days` is about how much training data there is in full.

    A `partial` split trains on those of its houses that the data hold.
    """

    dataset: str
    train: tuple[str, ...]
    val: tuple[str, ...]
    test: tuple[str, ...]
    train_days: float = 0
    partial: bool = False


@dataclass(frozen=True)
class Row:
    """Rows that differ only in `numbers` train as one sweep.

    A `whole` row needs no validation data, and trains on them too. It also trains on the training and validation
    houses of each split in `also_train`, and is left out where the data lack those.
    """

    label: str
    model: str
    settings: tuple[str, ...] = ()
    numbers: str | None = None
    epochs: int | None = None
    whole: bool = False
    also_train: tuple[Split, ...] = ()


@dataclass(frozen=True)
class Preset:
    """One table. Its published numbers are `published/<published or its name>.csv`.

    With no split, the table measures untrained networks. `separately` trains one network per appliance, and
    `by_appliance` gives each appliance its rows. `scored_on` is the split's own test or training houses, or the
    test houses of another split, taken at their own period. `quoted_only` names models that cannot be rebuilt.
    The project's `own` tables have no published numbers, but may be scored again `beside` a table that has.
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
    own: bool = False
    beside: str = ""

    @property
    def ukdale_mains(self) -> UkdaleMains:
        """The published numbers come from channel 1, though it is apparent power."""
        return "active" if self.own else "channel-1"
