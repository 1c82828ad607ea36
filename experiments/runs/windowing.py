"""From a split's recordings to the labelled windows that a task trains or validates on."""

from collections.abc import Sequence

import numpy as np

from data_pipeline.augmentation import Augmented
from data_pipeline.choices import Fridges
from data_pipeline.conversions import HOUR_S
from data_pipeline.errors import InputError
from data_pipeline.labels import label
from data_pipeline.recording import Recording
from data_pipeline.windows import Geometry, Windows
from experiments.engine.task import Task


def labelled_windows(
    task: Task, parts: Sequence[Recording], split: str, traces: Sequence[Recording] = (), fridges: Fridges = "one"
) -> Windows:
    """The windows of a split. Only "train" is augmented, and with loads from its own houses and from `traces`."""
    recipe, geometry = task.recipe, task.training_geometry
    labelled = [label(part, task.scaling.thresholds_w, recipe.labels) for part in parts]
    # Validation windows do not overlap in the samples that they predict.
    stride = geometry.span * recipe.val_stride if split == "val" else recipe.stride
    windows: Windows
    if split == "train" and recipe.augmentation != "none":
        thresholds_w = task.scaling.threshold_w
        windows = Augmented(
            labelled, geometry, stride, recipe.padded, recipe.augmentation, thresholds_w, traces, recipe.labels, fridges
        )
    else:
        windows = Windows(labelled, geometry, stride, recipe.padded)
    if len(windows) == 0:
        raise _too_short(geometry, parts[0].period_s, split)
    return windows


def check_window_fits(geometry: Geometry, parts: Sequence[Recording], split: str) -> None:
    """Refuse a split in which no segment, which is a stretch without a gap, is as long as one window."""
    longest = max(int(np.diff(part.segments).max()) for part in parts)
    if longest < geometry.length:
        raise _too_short(geometry, parts[0].period_s, split, longest)


def check_unpadded(task: Task, parts: Sequence[Recording]) -> None:
    """Refuse `--edges drop` if the model has no use for it, or if it would leave none of the test samples."""
    if task.recipe.padded:
        raise InputError("This model predicts every sample, so it takes no --edges drop.")
    check_window_fits(task.geometry, parts, "test")


def _too_short(geometry: Geometry, period_s: float, split: str, longest: int | None = None) -> InputError:
    hours = geometry.length * period_s / HOUR_S
    message = f"No labelled segment in --{split} is as long as a window of {geometry.length} samples ({hours:.1f} h)."
    if longest is not None:
        message += f" The longest segment has {longest}."
    return InputError(f"{message} Choose more days or other houses.")
