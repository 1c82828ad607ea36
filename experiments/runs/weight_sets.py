"""The run that trains one set of weights: its houses, its budget and its validation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from data_pipeline import selection
from data_pipeline.appliances import SIMULATED_APPLIANCES
from data_pipeline.choices import Fridges
from data_pipeline.errors import InputError
from data_pipeline.progress import Progress
from data_pipeline.recording import Recording
from data_pipeline.sources import find_houses
from data_pipeline.sources.house import House
from experiments.config import Train, Weights
from experiments.inference import shipped
from experiments.runs import splits
from experiments.runs.plan import Plan
from experiments.runs.training import run_plan
from experiments.storage.run_folder import Run

# Each set's default settings, which `--set` overrides.
SETTINGS = {
    "10s": {"batch_size": 16, "steps_per_epoch": 2000, "epochs": 12},
    "60s": {"batch_size": 16, "steps_per_epoch": 2000, "epochs": 12},
    "10s-causal": {"batch_size": 16, "steps_per_epoch": 1000, "epochs": 8},
    "60s-causal": {"batch_size": 16, "steps_per_epoch": 1000, "epochs": 8},
}
FRIDGES: Fridges = "all"
# A run validates on this many weeks of each house, and scores the same weeks at its end, however long the house is.
VALIDATION_WEEKS = 8
# Without validation houses, it scores this many weeks of each training house.
SCORED_TRAINING_WEEKS = 1


@dataclass(frozen=True)
class SetHouses:
    """The houses of `nilm weights`, and the part that each plays."""

    found: Sequence[House]
    train: tuple[str, ...]
    val: tuple[str, ...]
    """The specs of `--val`, which may name ranges."""
    left_out: tuple[str, ...]
    """The specs of `--leave-out`."""

    @classmethod
    def find(cls, config: Weights) -> Self:
        """Find the houses in `--data`, and refuse any that a set must not learn from. No samples are read."""
        found = find_houses(config.data, SIMULATED_APPLIANCES, fridges=FRIDGES)
        if not found or any(house.dataset not in (*shipped.DATASETS, "table") for house in found):
            raise InputError("--data takes the folders of REFIT and UK-DALE, and tables to score. Leave the rest out.")
        val = {selection.find_house(found, spec)[0].name for spec in config.val}
        left_out = {selection.find_house(found, spec)[0].name for spec in config.leave_out}
        if val & left_out:
            raise InputError(f"House {min(val & left_out)} is in both --val and --leave-out. Name it in one of them.")

        train = [house for house in found if house.name not in val | left_out]
        tables = [house.id for house in train if house.dataset == "table"]
        if tables:
            raise InputError(
                f"The sets train on REFIT and UK-DALE, and on no table. Name {', '.join(tables)} in --val or "
                "--leave-out, or give --data only the tables that are named there."
            )
        if not train:
            raise InputError("No house is left to train on. Name fewer in --val and --leave-out, or add to --data.")
        return cls(found, tuple(house.name for house in train), config.val, config.leave_out)

    def read_val(self, period_s: float) -> list[Recording]:
        """The whole of each validation house, with a column for each of a set's appliances."""
        return self._read(self.val, period_s, "val")

    def read_left_out(self, period_s: float) -> list[Recording]:
        """The same for the houses that are left out."""
        return self._read(self.left_out, period_s, "leave-out")

    def _read(self, specs: Sequence[str], period_s: float, flag: str) -> list[Recording]:
        parts = splits.read_split(self.found, specs, period_s)
        selection.check_disjoint({flag: parts})
        for part in parts:
            if set(part.metered()).isdisjoint(SIMULATED_APPLIANCES):
                raise InputError(
                    f"House {part.house} in --{flag} meters none of {', '.join(SIMULATED_APPLIANCES)}. "
                    "Choose another house, or give its columns these names."
                )
        return [part.with_appliances(SIMULATED_APPLIANCES) for part in parts]


def train_config(config: Weights, name: str, houses: SetHouses) -> Train:
    """The command that trains the set of this name."""
    weight_set = shipped.SETS[name]
    look_ahead = {"look_ahead_s": shipped.LOOK_AHEAD_S} if weight_set.causal else {}
    return Train(
        model="rapc-dense",
        data=config.data,
        traces=config.traces,
        appliances=SIMULATED_APPLIANCES,
        fridges=FRIDGES,
        train=houses.train,
        val=houses.val,
        seeds=(0,),
        period_s=weight_set.period_s,
        settings=SETTINGS[name] | look_ahead | config.settings,
        out=config.out / "runs" / name,
    )


def without_val_in_identity(planned: Plan) -> Plan:
    """The plan with an identity that leaves out its validation samples, unless they decide the weights.

    A set keeps its last epoch, so other validation tables can calibrate a run that has already trained.
    """
    recipe = planned.task.recipe
    if recipe.patience or recipe.plateau_patience:
        return planned
    return replace(planned, fingerprints=planned.fingerprints | {"val": selection.fingerprint([])})


def train_set(planned: Plan, progress: Progress) -> Run:
    """Train, resume or reuse the run of a plan that waits without its samples."""
    planned = planned.with_samples()
    val = [part.spread_weeks(VALIDATION_WEEKS) for part in planned.splits["val"]]
    scored = val or [part.spread_weeks(SCORED_TRAINING_WEEKS) for part in planned.splits["train"]]
    planned = replace(planned, splits=planned.splits | {"val": val}, scored_sample=scored)
    return run_plan(without_val_in_identity(planned), planned.config.out, progress)
