"""What each command takes. The command line builds its flags and its help from these classes."""

# mypy compares a default with the descriptor that `Converted` shows it, and not with the type that it accepts.
# mypy: disable-error-code="assignment, arg-type"

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from tyro.conf import Positional, arg

from data_pipeline.choices import Fridges, Labels, UkdaleMains
from data_pipeline.meters.options import Reading
from experiments.flags import (
    Cluster,
    Config,
    Edges,
    Houses,
    Integers,
    ManyPaths,
    NameOrTask,
    Names,
    OnePath,
    OptionalIntegers,
    OptionalPath,
    Paths,
    ReadingFlags,
    Settings,
    Sweep,
    Thresholds,
    TrainedRun,
    Variants,
    config_class,
)
from experiments.presets import PRESETS
from experiments.tasks import MODELS

_MODEL_HELP = f"One of {', '.join(MODELS)}. With a model's name, --help also lists that model's settings."
_TABLE_HELP = "\n".join(f"{name}: {preset.title}" for name, preset in PRESETS.items())


@config_class
class TrainingFlags(Config):
    """The flags that `train` and `crossval` share."""

    model: Annotated[Positional[NameOrTask], arg(metavar="MODEL", help=_MODEL_HELP)]
    data: Paths = ()
    """Folders or files of REFIT, UK-DALE, REDD or plain tables. Without it, simulated houses are used."""
    traces: Paths = ()
    """Folders of plug traces that augmentation draws on: Tracebase, ECO, or your own tables as KIND/FILE."""
    appliances: Names = ()
    """What to predict. By default, all that the training houses meter. RAPC-Dense also learns simulated ones."""
    seeds: Integers = (0, 1, 2)
    """One model is trained per seed, all in the same compiled step."""
    epochs: int | None = None
    """The most epochs to train. By default, the number in the model's recipe."""
    settings: Settings = field(default_factory=dict)
    """Any of the model's settings, such as learning_rate=1e-3 or steps_per_epoch=100."""
    thresholds: Thresholds = field(default_factory=dict)
    """The power at which an appliance counts as ON. By default each known appliance's own, or else 20 W."""
    period_s: float | None = None
    """Seconds between samples. By default, that of the first training house's data set."""
    labels: Labels = "raw"
    """Score against raw labels, or those cleaned by the limits and durations of GRU+BERT's Table 2."""
    edges: Edges = "pad"
    """Pad each segment so that every sample is scored, or drop the samples that have no full window."""
    members_at_once: int | None = None
    """How many seeds and sweep settings to vmap together. By default 1 on a CPU, and all that fit on a GPU."""
    fine_tune: Annotated[str | Path | None, arg(metavar="shipped|RUN")] = None
    """Start from the shipped weights, or from a run's."""
    ukdale_mains: UkdaleMains = "active"
    """UK-DALE's aggregate: active power in the houses that have a mains.dat, or channel 1, as the papers take it."""
    fridges: Fridges = "one"
    """What `fridge` is in REFIT: one plug, as the papers take it, or all of a house's fridges and freezers."""
    reading: ReadingFlags = Reading()

    @property
    def model_name(self) -> str:
        """The model's name, also where `model` is a `Task`."""
        if isinstance(self.model, str):
            return self.model
        from experiments.tasks.naming import name_of  # This imports JAX, which `nilm --help` does without.

        return name_of(self.model)


@config_class
class Train(TrainingFlags):
    """Train a model, score it and write a run folder. The same command again resumes."""

    out: OnePath
    """The run folder."""
    train: Houses = ()
    """Houses to train on: 20, refit/20, 20:2015-01-01..2015-01-10 (both days included) or 20:0%..80%."""
    val: Houses = ()
    """Houses that choose the epoch and stop training early."""
    test: Houses = ()
    """Houses to score. Without any, the validation houses are scored."""
    sweep: Sweep = field(default_factory=dict)
    """Train every combination of these values for each seed, such as lambda_agg=0.1,0.3."""
    variants: Variants = field(default_factory=dict)
    """Train these labelled sets of values for each seed, such as full: plain:alpha_max=1,beta_max=0."""
    trace_gradients: bool = False
    """After every epoch, record each loss term's gradients by region."""
    hosts: Annotated[str | None, arg(metavar="auto|HOST:PORT,COUNT,INDEX")] = None
    """Train across several machines, which all run this command. auto reads SLURM's or Open MPI's variables."""


@config_class
class Evaluate(Config):
    """Score a trained run on other houses."""

    run: Positional[OnePath]
    """A run folder written by `nilm train`."""
    out: OnePath
    """The folder for the scores and the report."""
    test: Houses
    """Houses to score."""
    data: Paths = ()
    """Where those houses are. By default, the data that the run was trained from."""
    labels: Labels = "raw"
    """Score against raw labels, or those cleaned by the limits and durations of GRU+BERT's Table 2."""
    edges: Edges = "pad"
    """Pad each segment so that every sample is scored, or drop the samples that have no full window."""
    resample: bool = True
    """Bring the data to the model's period. Without it the model sees the data set's own rows."""
    ukdale_mains: UkdaleMains | None = None
    """UK-DALE's aggregate: active power where there is a mains.dat, or channel 1. By default, as the run took it."""
    fridges: Fridges | None = None
    """What `fridge` is in REFIT: one plug, or all fridges and freezers. By default, as the run took it."""
    adapt: bool = False
    """Before scoring a house, fit each seed of RAPC-Dense to that house's aggregate. No labels are used."""
    reading: ReadingFlags = Reading()


@config_class
class Demo(Config):
    """Train RAPC-Dense briefly on simulated houses, and score it on one that it never saw."""

    out: OnePath = Path("runs/demo")
    """The run folder."""


@config_class
class Inspect(Config):
    """Show each house's span, period and gaps, and each appliance's energy and activations."""

    path: Positional[OnePath]
    """A data set's folder, or one file."""
    houses: Houses = ()
    """Only these houses or ranges."""
    ukdale_mains: UkdaleMains = "active"
    """UK-DALE's aggregate: active power in the houses that have a mains.dat, or channel 1."""
    reading: ReadingFlags = Reading()


@config_class
class Simulate(Config):
    """Write simulated houses in a data set's layout."""

    out: OnePath
    """A new or empty folder."""
    layout: Literal["refit", "refit-2016", "refit-2015", "ukdale", "redd", "redd-segments", "table"] = "refit"
    """refit is the cleaned release, and redd the raw one."""
    houses: Integers = ()
    """The layout's house numbers. By default, all of them."""
    days: float = 7.0
    """Days per house."""
    start: str = "2015-01-01"
    """The first day."""
    seed: int = 0
    """Another seed gives other households."""


@config_class
class Table(Config):
    """Reproduce a paper's table. Runs that are missing are trained, and the rest are reused or resumed."""

    name: Annotated[Positional[str], arg(metavar="NAME", help=_TABLE_HELP)]
    out: OnePath = Path("results")
    """The folder for tables, figures and runs. Tables in one folder share their runs."""
    data: Paths = ()
    """The data sets' folders. The complexity tables need none."""
    traces: Paths = ()
    """Folders of plug traces, for the rows that train on them. Without any, those rows are left out."""
    models: Names = ()
    """Only these models or rows, such as gru-bert or M7."""
    appliances: Names = ()
    """These appliances in place of the paper's."""
    seeds: OptionalIntegers = None
    """These seeds in place of the table's."""
    epochs: int | None = None
    """At most this many epochs in every row."""
    train: Houses = ()
    """These training houses and dates in place of the paper's."""
    val: Houses = ()
    """These validation houses and dates in place of the paper's."""
    test: Houses = ()
    """These test houses and dates in place of the paper's."""
    settings: Settings = field(default_factory=dict)
    """Settings for every model that has them, such as steps_per_epoch=100."""
    members_at_once: int | None = None
    """How many seeds and sweep settings to vmap together. By default 1 on a CPU, and all that fit on a GPU."""
    passes: int | None = None
    """How many passes the complexity tables time."""
    cluster: Cluster = None
    dry_run: bool = False
    """List the runs and estimate their time, without training or writing anything."""


@config_class
class Gradients(Config):
    """Trace each loss term's gradient: over the plane of predictions, or through a trained run."""

    run: Positional[OptionalPath] = None
    """A run folder. Without one, the plane of target sum against residual is drawn."""
    out: OnePath
    """The folder for tables and figures."""
    data: Paths = ()
    """Where the houses are. By default, the data that the run was trained from."""
    houses: Houses = ()
    """Where to draw windows from. By default, the run's training houses."""
    batches: int = 4
    """How many training batches to average over."""
    settings: Settings = field(default_factory=dict)
    """Loss weights to trace in place of the trained or default ones, such as lambda_agg=0.5."""


@config_class
class Report(Config):
    """Compare runs on the samples that they share, with confidence intervals and paired differences."""

    runs: Positional[ManyPaths]
    """Run folders. Differences are taken from the first model."""
    out: OnePath
    """The HTML file to write."""


@config_class
class Crossval(TrainingFlags):
    """Leave one house out at a time: it is scored, the next one validates and the rest train."""

    houses: Houses
    """Three or more houses."""
    out: OnePath
    """The folder for each fold's run and the summary."""


@config_class
class Disaggregate(Config):
    """Estimate what each appliance used, from a home's meter export."""

    files: Annotated[Positional[ManyPaths], arg(metavar="FILE ...")]
    """CSV, JSON lines, either of them compressed, or Parquet. Each file is one meter."""
    out: OnePath
    """The .csv or .parquet file for each appliance's watts."""
    report: OptionalPath = None
    """An HTML file for energy per day, a zoomable trace and the activations."""
    price: float | None = None
    """The price of a kWh, in any currency, to show costs."""
    model: TrainedRun = None
    appliances: Names = ()
    """The appliances that the home has. By default, all that the model knows are looked for."""
    adapt: bool = True
    """Fit the shipped weights to this home first, if the file holds 13 days or more. It takes up to half a minute."""
    save_model: OptionalPath = None
    """A new folder for the adapted weights, which --model then takes, also in `nilm stream`."""
    causal: bool = False
    """Use the weights that look only a minute ahead, as `nilm stream` does."""
    probabilities: bool = False
    """Add each appliance's probability of running, as NAME_on."""
    reading: ReadingFlags = Reading()
    cluster: Cluster = None


@dataclass(frozen=True, kw_only=True)
class Stream(Config, Reading):
    """Read a meter's rows or JSON lines on stdin, and write one line of JSON per estimate on stdout."""

    model: TrainedRun = None
    appliances: Names = ()
    """The appliances that the home has. By default, all that the model knows are looked for."""


@config_class
class Weights(Config):
    """Train the sets of weights that ship with the package."""

    data: Paths
    """The folders of REFIT and UK-DALE, and any tables of the houses in --val and --leave-out."""
    out: OnePath
    """The folder for the sets, which --model and --fine-tune accept."""
    traces: Paths = ()
    """Folders of plug traces to train on too."""
    val: Houses = ()
    """Houses that are not trained on, and that calibrate the energy's ranges. Without any, there are no ranges."""
    leave_out: Houses = ()
    """Houses to score and not to train on."""
    sets: Names = ()
    """Only these of 10s, 60s, 10s-causal and 60s-causal."""
    settings: Settings = field(default_factory=dict)
    """Any of RAPC-Dense's settings."""


@config_class
class Download(Config):
    """Fetch a public data set from its publisher, and unpack it."""

    dataset: Positional[Literal["refit", "ukdale"]]
    """REFIT is 0.5 GB to fetch, and UK-DALE 3.5 GB. Both are many times that when unpacked."""
    out: OnePath
    """A new or empty folder, which --data then takes."""
    url: str | None = None
    """A mirror of the same archive, in place of the publisher's address."""
