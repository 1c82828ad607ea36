"""Which appliances a run predicts, and what teaches it those that no training house meters.

Such an appliance is a column that is unknown throughout. Augmentation teaches it from the simulator or from plug
traces, or the pretrained model knows it already.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from data_pipeline.appliances import APPLIANCES, SIMULATED_APPLIANCES
from data_pipeline.choices import Augmentation
from data_pipeline.errors import InputError
from data_pipeline.recording import Recording
from data_pipeline.sources.kinds import kinds_of_targets
from experiments.inference.model import Model

# These kinds of augmentation put new activations into the windows.
_ADDS_ACTIVATIONS = ("all", "activations", "gentle")
_REMEDY = "--set augmentation=all"


def check_traces_are_used(augmentation: Augmentation) -> None:
    """Refuse `--traces` under a kind of augmentation that takes no appliance from them."""
    if augmentation not in _ADDS_ACTIVATIONS:
        raise InputError(
            f"--traces would be ignored, because augmentation={augmentation} adds no activations. "
            f"Give {_REMEDY}, or leave --traces out."
        )


def metered_in(parts: Sequence[Recording]) -> list[str]:
    """The appliances that any of the parts meters, in the order in which they come."""
    return list(dict.fromkeys(name for part in parts for name in part.metered()))


def papers_first(names: Sequence[str]) -> list[str]:
    """The names with the papers' appliances first, in the papers' order."""
    return [name for name in APPLIANCES if name in names] + [name for name in names if name not in APPLIANCES]


@dataclass(frozen=True, kw_only=True)
class Teachers:
    """Everything from which a run can learn an appliance."""

    metered: Sequence[str]
    """The appliances that the training houses meter."""
    traced: Collection[str]
    """The kinds of the plug traces."""
    augmentation: Augmentation
    pretrained: Model | None
    """The model that the run starts from."""
    keeps_appliances: bool
    """Whether the run has the pretrained model's appliances without being asked for them."""

    @property
    def inherited(self) -> Sequence[str]:
        """The appliances that the run knows from the start."""
        return self.pretrained.task.scaling.appliances if self.pretrained else ()

    def appliances(self, requested: Sequence[str]) -> list[str]:
        """The requested appliances or, without any, all that are metered and those that fine-tuning keeps."""
        if not self.metered and not requested:
            raise InputError("No training house meters any appliance. Training needs appliance readings.")
        for name in requested:
            self._check_teachable(name)
        if requested:
            return list(requested)
        # A column `heat_pump` takes the place of the inherited `heating_cooling`.
        metered_kinds = kinds_of_targets(self.metered).values()
        kept = [name for name in self.inherited if self.keeps_appliances and name not in metered_kinds]
        return papers_first([*self.unmetered(kept), *self.metered])

    def _check_teachable(self, name: str) -> None:
        if name in self.metered or name in self.inherited:
            return
        message = f"No training house meters {name}. They meter: {', '.join(self.metered) or 'nothing'}."
        augmented = dict.fromkeys([*SIMULATED_APPLIANCES, *self.traced])
        adds_activations = self.augmentation in _ADDS_ACTIVATIONS
        if name in augmented and not adds_activations:
            raise InputError(f"{message} To learn it from simulation, give {_REMEDY}.")
        if name not in augmented and adds_activations:
            raise InputError(f"{message} Simulation or --traces can teach: {', '.join(augmented)}.")
        if name not in augmented:
            raise InputError(message)

    def unmetered(self, appliances: Sequence[str]) -> list[str]:
        """Those of the appliances that no training house meters."""
        return [name for name in appliances if name not in self.metered]

    def only_simulated(self, appliances: Sequence[str]) -> list[str]:
        """Those of the appliances that no house meters and no trace shows, in this run or in an earlier one."""
        real = {*self.metered, *self.traced}
        if self.pretrained:
            real |= set(self.inherited) - set(self.pretrained.only_simulated)
        return [name for name in appliances if name not in real]

    def inherited_thresholds_w(self) -> dict[str, float]:
        """The pretrained model's thresholds of the appliances that the run keeps without metering them."""
        thresholds_w = self.pretrained.task.scaling.thresholds_w if self.pretrained else {}
        return {name: threshold_w for name, threshold_w in thresholds_w.items() if name not in self.metered}

    def notes(self, appliances: Sequence[str]) -> list[str]:
        """Notes on the appliances that no training house meters, which say where the model learns them."""
        unmetered = self.unmetered(appliances)
        kept = [name for name in unmetered if name in self.inherited]
        traced = [name for name in unmetered if name in self.traced]
        names_by_sentence = {
            "Kept from the earlier model, and not metered in the training data": kept,
            "Learnt from plug traces, and not metered in the training data": traced,
            "Learnt from simulation alone, with no real readings": self.only_simulated(appliances),
        }
        return [f"{sentence}: {', '.join(names)}." for sentence, names in names_by_sentence.items() if names]
