"""What a table is made of: its rows, its houses, and how it is scored."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from data_pipeline.appliances import APPLIANCES
from data_pipeline.choices import Labels, UkdaleMains


@dataclass(frozen=True, kw_only=True)
class Split:
    """The houses of one data set that train, validate and test, each written as `--train` takes it."""

    dataset: str
    train: tuple[str, ...]
    val: tuple[str, ...]
    test: tuple[str, ...]
    train_days: float = 0
    """About how many days of training data there are in full. A table with far fewer says that it is an excerpt."""
    allows_missing_houses: bool = False
    """Train on those of the training houses that the data hold, and do not refuse the data for lacking others."""


@dataclass(frozen=True)
class Row:
    """One model of a table, under the label that the table gives it."""

    label: str
    model: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The settings in which the row's run differs from the model's defaults."""
    hparams: Mapping[str, float] | None = None
    """Traced settings, which make the row a variant. Neighbouring rows that differ only in these train as one run."""
    epochs: int | None = None
    trains_on_val: bool = False
    """The model needs no validation data, so it trains on those houses too."""
    also_train: tuple[Split, ...] = ()
    """Other splits, whose training and validation houses it also trains on. Without their data the row is left out."""
    uses_traces: bool = False
    """The row's augmentation draws on the plug traces of `--traces`. Without that flag the row is left out."""
    adapts: bool = False
    """The row scores its run as `nilm evaluate --adapt` does. It shares that run with a row that differs in no more."""
    label_without_traces: str | None = None
    """With this, a row that uses traces is not left out for lack of them. It goes without, under this label."""
    name: str | None = None
    """One word by which `--models` selects this row alone, where other rows have the same model."""

    @property
    def is_variant(self) -> bool:
        """Whether the row is one variant of a run, and not a run of its own."""
        return self.hparams is not None


@dataclass(frozen=True, kw_only=True)
class Preset:
    """One table."""

    title: str
    rows: tuple[Row, ...]
    metrics: tuple[str, ...]
    split: Split | None = None
    """A table without a split trains nothing, and measures the size and speed of untrained networks."""
    appliances: tuple[str, ...] = APPLIANCES
    seeds: tuple[int, ...] = (0,)
    labels: Labels = "raw"
    edges: Literal["pad", "drop"] = "drop"
    network_per_appliance: bool = False
    """Train a separate network for each appliance."""
    by_appliance: bool = False
    """Give each appliance its own rows, in place of the mean over appliances alone."""
    scored_on: Literal["test", "train"] | Split = "test"
    """The split's test or training houses, or the test houses of another split, which are taken at their own period."""
    passes: int = 1500
    """How many forward passes a latency is the mean of."""
    has_published_numbers: bool = True
    """False for the project's own benchmarks."""
    published_file: str | None = None
    """The file in `published/` that holds the paper's numbers, without `.csv`. By default it has the table's name."""
    quoted_only: tuple[str, ...] = ()
    """Models that cannot be rebuilt, so the table shows only their published numbers."""
    also_scored_as: str | None = None
    """The name of another table. The runs are scored again by its labels and metrics, beside its published numbers."""
    notes: tuple[str, ...] = ()

    @property
    def ukdale_mains(self) -> UkdaleMains:
        """UK-DALE's aggregate. The published numbers come from channel 1, though it is apparent power."""
        return "channel-1" if self.has_published_numbers else "active"
