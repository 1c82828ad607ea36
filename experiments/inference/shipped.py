"""The weights that come with the package, and any other model that a user names."""

from pathlib import Path

from data_pipeline.errors import InputError
from experiments.engine.checkpoints import MARKER
from experiments.inference.model import Model
from experiments.storage.run_folder import Run, is_run_folder

FOLDER = Path(__file__).with_name("weights")
# REDD states no licence, so nothing that is shipped may come from it.
DATASETS = ("refit", "ukdale")
FAST_S, SLOW_S = 10.0, 60.0
LOOK_AHEAD_S = 60
# Each set's period, and whether it is causal.
SETS = {"10s": (FAST_S, False), "60s": (SLOW_S, False), "10s-causal": (FAST_S, True), "60s-causal": (SLOW_S, True)}


def is_library(path: Path | None) -> bool:
    """Whether this is a folder of sets, as `nilm weights` writes. No path is the shipped sets."""
    return path is None or any((Path(path) / name).is_dir() for name in SETS)


def locate(path: Path | None, period_s: float, causal: bool = False) -> Path:
    """The checkpoint of a run or, in a folder of sets, of the set for this period."""
    path = FOLDER if path is None else Path(path)
    if is_library(path):
        path /= next(name for name, own in SETS.items() if own == (FAST_S if period_s <= FAST_S else SLOW_S, causal))
    elif causal:
        raise InputError("--causal chooses among sets of weights. A run is causal if it was trained with look_ahead_s.")
    if not path.exists():
        raise InputError(f"There is no model at {path}. Name a run folder written by `nilm train`.")
    return path if (path / MARKER).exists() else Run(path).file("model")


def open_model(path: Path | None, period_s: float, causal: bool = False) -> Model:
    return Model.load(locate(path, period_s, causal))


def notes(path: Path | None, model: Model) -> list[str]:
    """What a reader of the estimates must be told about this model, which was opened from `path`."""
    if path is None:
        return [
            "These are estimates. The weights learnt from 20 UK homes, and can take a freezer for a fridge, or an "
            "oven, dryer or heat pump for a wet appliance. The model card gives their accuracy."
        ]
    run_notes = Run(path).metadata.model_notes if is_run_folder(Path(path)) else []
    return list(dict.fromkeys([*run_notes, *(model.dead_notes or [])]))
