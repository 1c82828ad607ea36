"""`nilm weights`: train the sets of weights that ship with the package."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pandas as pd

from data_pipeline import selection
from data_pipeline.errors import InputError
from data_pipeline.progress import Progress, silent
from data_pipeline.sources import find_houses
from data_pipeline.sources.house import House
from experiments.commands.evaluate import evaluate
from experiments.commands.train import train
from experiments.config import Evaluate, Train, Weights
from experiments.engine import checkpoints
from experiments.inference import shipped
from experiments.inference.model import Model
from experiments.reports.ownership import check_folder
from experiments.reports.page import Page
from experiments.reports.run_page import merged_notes
from experiments.reports.sheet import metric_sheet, summarise, with_cells
from experiments.runs.plan import plan
from experiments.storage.run_folder import Run, check_same


def weights(config: Weights, progress: Progress = silent) -> Page:
    """Train each set of weights, and write it to `out` in half precision.

    The page's `data` holds the scores on the houses that were left out.
    """
    check_folder(config.out)
    houses = find_houses(config.data)
    _check_request(config, houses)
    left_out = [selection.find_house(houses, spec)[0] for spec in config.leave_out]
    training_houses = tuple(house.name for house in houses if house not in left_out)
    train_configs = {name: _train_config(config, name, training_houses) for name in config.sets or shipped.SETS}

    # Training takes hours, so every set's folders are checked before the first one trains.
    for name, train_config in train_configs.items():
        _check_replaceable(config.out / name)
        if train_config.out.exists():
            check_same(train_config.out, plan(train_config).identity())

    evaluations: dict[tuple[str, str], Run] = {}
    for name, train_config in train_configs.items():
        run = train(train_config, progress)
        _save_in_half_precision(run, config.out / name)
        for dataset, test_houses in _names_by_dataset(left_out).items():
            out = config.out / "runs" / f"{name}-on-{dataset}"
            evaluations[name, dataset] = evaluate(Evaluate(run=run.path, test=tuple(test_houses), out=out), progress)

    if not evaluations:
        return Page("Weights", [f"Trained on {len(training_houses)} houses, with none left out to score."], sheets=[])
    return _scores_page(evaluations)


def _check_request(config: Weights, houses: Sequence[House]) -> None:
    if not houses or any(house.dataset not in shipped.DATASETS for house in houses):
        raise InputError("--data takes the folders of REFIT and UK-DALE, and no others.")
    for name in config.sets:
        if name not in shipped.SETS:
            raise InputError(f"There is no set {name}. Choose from: {', '.join(shipped.SETS)}.")


def _train_config(config: Weights, name: str, houses: tuple[str, ...]) -> Train:
    """The run that trains one set."""
    weight_set = shipped.SETS[name]
    settings = config.settings
    if weight_set.causal:
        settings = {"look_ahead_s": shipped.LOOK_AHEAD_S} | settings
    return Train(
        model="rapc-dense",
        data=config.data,
        train=houses,
        seeds=(0,),
        period_s=weight_set.period_s,
        settings=settings,
        out=config.out / "runs" / name,
    )


def _check_replaceable(path: Path) -> None:
    """Refuse to replace anything but an earlier set. A set is known by its half precision, which no run's model has."""
    if not path.exists():
        return
    if checkpoints.is_checkpoint(path):
        arrays, _ = checkpoints.load(path)
        if all(array.dtype == np.float16 for array in arrays.values()):
            return
    raise InputError(f"{path} holds something other than a set of weights. Choose another --out, or move it.")


def _save_in_half_precision(run: Run, path: Path) -> None:
    model = Model.load(run.path / "model")
    # Something may have been put there while the run trained.
    _check_replaceable(path)
    replace(model, variables=jax.tree.map(np.float16, model.variables)).save(path)


def _names_by_dataset(houses: Sequence[House]) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for house in houses:
        names.setdefault(house.dataset, []).append(house.name)
    return names


def _scores_page(evaluations: dict[tuple[str, str], Run]) -> Page:
    """`evaluations` is keyed by the name of the set and that of the data set on which it was scored."""
    frames = [run.metrics.assign(set=name, dataset=dataset) for (name, dataset), run in evaluations.items()]
    scores = pd.concat(frames, ignore_index=True)
    index = ["set", "dataset", "appliance", "model"]
    sheet = metric_sheet("Houses left out", with_cells(summarise(scores, index)), index, ["mae", "f1", "sae"])
    notes = merged_notes({f"{name} on {dataset}": run for (name, dataset), run in evaluations.items()})
    return Page("Weights", notes, [sheet], data=scores)
