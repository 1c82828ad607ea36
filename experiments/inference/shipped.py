"""Finding a model: among the weights that come with the package, or at a path that the user names.

A *set* is a model for one sampling period, either causal or not. A *library* is a folder that holds such sets under
the names in `SETS`. The package ships one library, and `nilm weights` writes others.
"""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from data_pipeline.errors import InputError
from data_pipeline.meters.timeline import DRIFT
from data_pipeline.notes import without_repeats
from experiments.engine import checkpoints
from experiments.inference.model import Model
from experiments.storage.run_folder import Run, is_run_folder


class WeightSet(NamedTuple):
    """What a set of weights was trained for."""

    period_s: float
    causal: bool
    """Whether it looks only `LOOK_AHEAD_S` into the future, as a stream needs."""


FOLDER = Path(__file__).with_name("weights")
# The data sets that the shipped weights learnt from. REDD states no licence, so nothing shipped may come from it.
DATASETS = ("refit", "ukdale")
FAST_S = 10.0
SLOW_S = 60.0
MAX_HELD_S = 30.0
"""The fast sets also train on readings this far apart, each of which is held until the next."""
LOOK_AHEAD_S = 60
SETS = {
    "10s": WeightSet(FAST_S, causal=False),
    "60s": WeightSet(SLOW_S, causal=False),
    "10s-causal": WeightSet(FAST_S, causal=True),
    "60s-causal": WeightSet(SLOW_S, causal=True),
}

_SHIPPED_NOTE = (
    "These are estimates. The weights learnt from UK homes, plug traces and simulation, and can take one load for "
    "another. The fridge stands for all of the home's fridges and freezers. The model card gives the accuracy."
)


def is_library(path: Path | None) -> bool:
    """Whether this is a folder of sets. None stands for the shipped one."""
    return path is None or any((Path(path) / name).is_dir() for name in SETS)


def set_period_s(period_s: float, finest_s: float = 0, library: Path | None = None) -> float:
    """The period of the sets for readings that come every `period_s`.

    `finest_s` is the shortest period that a meter's steps of energy can fill. If the readings come faster than that,
    they jump from step to step, and only the slow sets average enough of them.
    """
    is_too_coarse = finest_s > max(period_s, FAST_S)
    if is_too_coarse or period_s > DRIFT * MAX_HELD_S:
        return SLOW_S
    return FAST_S if period_s <= FAST_S or _takes_held_readings(library) else SLOW_S


def _takes_held_readings(library: Path | None) -> bool:
    """Whether a library has a fast set that trained on held readings, which those of formats 1 to 4 did not."""
    if library is None:
        return True
    fast_sets = [Path(library) / set_name(FAST_S, causal) for causal in (False, True)]
    return any(path.is_dir() and Model.load(path).for_any_home for path in fast_sets)


def set_name(period_s: float, causal: bool) -> str:
    """The name of the set of this period, as `set_period_s` gives it."""
    wanted = WeightSet(FAST_S if period_s <= FAST_S else SLOW_S, causal)
    return next(name for name, weight_set in SETS.items() if weight_set == wanted)


def locate(path: Path | None, period_s: float, causal: bool = False) -> Path:
    """The checkpoint that `path` stands for.

    `path` is a checkpoint, a run folder, a library, or None for the shipped library. In a library, `period_s` and
    `causal` choose the set.
    """
    path = FOLDER if path is None else Path(path)
    if is_library(path):
        name = set_name(period_s, causal)
        if not (path / name).exists():
            raise InputError(f"{path} has no set {name}, which these readings need. Choose other weights for them.")
        path = path / name
    elif causal:
        raise InputError("--causal chooses among sets of weights. A run is causal if it was trained with look_ahead_s.")
    if not path.exists():
        raise InputError(f"There is no model at {path}. Name a run folder written by `nilm train`.")
    if (path / checkpoints.MARKER).exists():
        return path
    return Run(path).file("model")


def open_model(path: Path | None, period_s: float, causal: bool = False) -> Model:
    """Load the model that `locate` finds. It is for any home if it is a library's, or has calibrated ranges."""
    model = Model.load(locate(path, period_s, causal))
    if is_library(path) or model.range_scale is not None:
        return replace(model, for_any_home=True)
    return model


def open_any_model(path: Path | None) -> Model:
    """Load a model before the readings' period is known. Of a library, that is the first set which it holds."""
    folder = FOLDER if path is None else Path(path)
    held_sets = (weight_set for name, weight_set in SETS.items() if (folder / name).is_dir())
    return open_model(path, *next(held_sets, WeightSet(FAST_S, causal=False)))


def knows_held_readings(path: Path | None, model: Model) -> bool:
    """Whether this model, opened from `path`, is a set or was fine-tuned from a shipped one."""
    if path is None or model.for_any_home:
        return True
    return is_run_folder(Path(path)) and Run(path).metadata.started_from_shipped_weights


def notes(path: Path | None, model: Model) -> list[str]:
    """What a reader of the estimates must be told about this model, which was opened from `path`."""
    if path is None or model.adapted:
        return [_SHIPPED_NOTE]
    run_notes = Run(path).metadata.model_notes if is_run_folder(Path(path)) else []
    dead_notes = model.dead_notes or []
    return without_repeats([*run_notes, *dead_notes])
