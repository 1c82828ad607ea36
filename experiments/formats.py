"""The format number of stored runs and models, and what each older format leaves unsaid.

| Format | Release | What it added |
| --- | --- | --- |
| 1 | 0.1.0 | Run folders and models |
| 2 | 0.2.0 | The settings `augmentation` and `precision` |
| 3 | 0.3.0 | Checksums, a model's notes, and RAPC-Net's `output_activation` and `loss_units` |
| 4 | 0.4.0 | The kinds of a run's notes, and the format in which the run was begun |
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from data_pipeline.errors import InputError

FORMAT = 4
FIRST_WITH_CHECKSUM = 3


@dataclass(frozen=True)
class AddedSetting:
    """A setting that came with `format`. Every run of an earlier format behaved as `former_value` does."""

    format: int
    name: str
    former_value: Any
    model: str | None = None
    """The one model that has the setting, unless all have it."""


ADDED_SETTINGS = (
    AddedSetting(2, "augmentation", "none"),
    AddedSetting(2, "precision", "float32"),
    AddedSetting(3, "output_activation", "softplus", model="rapc"),
    AddedSetting(3, "loss_units", "watts", model="rapc"),
)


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
        if added.format > stored_format and added.model in (None, model)
    }


def identifying_settings(model: str, settings: dict[str, Any]) -> dict[str, Any]:
    """The settings without those at their former values, so that a run has one identity in every format."""
    former = former_settings(model, stored_format=1)
    return {name: value for name, value in settings.items() if (name, value) not in former.items()}
