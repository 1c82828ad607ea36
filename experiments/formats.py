"""The format number of stored runs and models, and what each older format leaves unsaid.

| Format | Release | What it added |
| --- | --- | --- |
| 1 | 0.1.0 | Run folders and models |
| 2 | 0.2.0 | The settings `augmentation` and `precision` |
| 3 | 0.3.0 | Checksums, a model's notes, and RAPC-Net's `output_activation` and `loss_units` |
| 4 | 0.4.0 | The kinds of notes, `fused_attention`, and the arrays' names in `experiments.engine.migrations` |
| 5 | 0.5.0 | Four settings of RAPC-Dense, plug traces and their credits, and a model's ranges and adaptation |
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from data_pipeline.errors import InputError

FORMAT = 5
FIRST_WITH_CHECKSUM = 3
# Up to this format, augmentation and the default houses came from another simulator.
LAST_WITH_FIRST_SIMULATOR = 4


@dataclass(frozen=True)
class AddedSetting:
    """A setting that came with `format`. Every run of an earlier format behaved as `former_value` does."""

    format: int
    name: str
    former_value: Any
    model: str | tuple[str, ...] | None = None
    """The model or the models that have the setting, unless all have it."""

    def applies_to(self, model: str) -> bool:
        models = (self.model,) if isinstance(self.model, str) else self.model
        return models is None or model in models


ADDED_SETTINGS = (
    AddedSetting(2, "augmentation", "none"),
    AddedSetting(2, "precision", "float32"),
    AddedSetting(3, "output_activation", "softplus", model="rapc"),
    AddedSetting(3, "loss_units", "watts", model="rapc"),
    AddedSetting(4, "fused_attention", False, model=("gru-bert", "bigru-bert", "bert4nilm", "electricity")),
    AddedSetting(5, "weighs_appliances", False, model="rapc-dense"),
    AddedSetting(5, "sees_base_load", False, model="rapc-dense"),
    AddedSetting(5, "two_levels", False, model="rapc-dense"),
    AddedSetting(5, "on_probability", 0.5, model="rapc-dense"),
)
# Up to format 3 these were whole numbers.
FORMERLY_WHOLE = ("dropout_percent",)


def check_format(path: Path, metadata: Any) -> None:
    if not isinstance(metadata, dict) or not isinstance(metadata.get("format"), int):
        raise InputError(f"{path} was not written by nilmjax. Choose another folder.")
    if metadata["format"] > FORMAT:
        raise InputError(
            f"{path} has format {metadata['format']}, and this release reads up to {FORMAT}. Upgrade nilmjax."
        )


def former_settings(model: str, stored_format: int) -> dict[str, Any]:
    """The values that a run of this format had for the settings that came after it, whatever today's defaults are."""
    return {
        added.name: added.former_value
        for added in ADDED_SETTINGS
        if added.format > stored_format and added.applies_to(model)
    }


def identifying_settings(model: str, settings: dict[str, Any]) -> dict[str, Any]:
    """The settings without those at their former values, so that a run has one identity in every format."""
    former = former_settings(model, stored_format=1)
    identifying = {name: value for name, value in settings.items() if (name, value) not in former.items()}
    for name in FORMERLY_WHOLE:
        if name in identifying and float(identifying[name]).is_integer():
            identifying[name] = int(identifying[name])
    return identifying
