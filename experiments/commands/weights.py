"""`nilm weights`: the recipe of the shipped weights."""

from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import pandas as pd

from data_pipeline import selection
from data_pipeline.errors import InputError
from data_pipeline.sources import find_houses
from experiments.commands.evaluate import evaluate
from experiments.commands.train import train
from experiments.config import Evaluate, Train, Weights
from experiments.engine import checkpoints
from experiments.inference import shipped
from experiments.inference.model import Model
from experiments.progress import Progress, silent
from experiments.reports.ownership import check_folder
from experiments.reports.page import Page
from experiments.reports.run_page import merged_notes
from experiments.reports.sheet import metric_sheet, summarise, with_cells
from experiments.runs.plan import plan
from experiments.storage.run_folder import check_same


def _check_replaceable(path: Path) -> None:
    """A set takes the place of nothing but an earlier set. Only this command stores a model in half precision."""
    if not path.exists():
        return
    if checkpoints.is_checkpoint(path):
        arrays, _ = checkpoints.load(path)
        if all(array.dtype == np.float16 for array in arrays.values()):
            return
    raise InputError(f"{path} holds something other than a set of weights. Choose another --out, or move it.")


def _recipe(config: Weights, name: str, houses: tuple[str, ...]) -> Train:
    period_s, causal = shipped.SETS[name]
    settings = {"look_ahead_s": shipped.LOOK_AHEAD_S} | config.settings if causal else config.settings
    out = config.out / "runs" / name
    return Train(
        model="rapc-dense", data=config.data, train=houses, seeds=(0,), period_s=period_s, settings=settings, out=out
    )


def weights(config: Weights, progress: Progress = silent) -> Page:
    """Train each set of weights, and write it to `out` in half precision. `data` holds the left-out houses' scores."""
    out = Path(config.out)
    check_folder(out)
    houses = find_houses(config.data)
    if not houses or any(house.dataset not in shipped.DATASETS for house in houses):
        raise InputError("--data takes the folders of REFIT and UK-DALE, and no others.")
    if unknown := [name for name in config.sets if name not in shipped.SETS]:
        raise InputError(f"There is no set {unknown[0]}. Choose from: {', '.join(shipped.SETS)}.")
    left_out = [selection.find_house(houses, spec)[0] for spec in config.leave_out]
    names = tuple(house.name for house in houses if house not in left_out)
    recipes = {name: _recipe(config, name, names) for name in config.sets or shipped.SETS}
    for name, recipe in recipes.items():
        _check_replaceable(out / name)
        if recipe.out.exists():
            check_same(recipe.out, plan(recipe).identity())
    runs, scores = {}, []
    for name, recipe in recipes.items():
        run = train(recipe, progress)
        model = Model.load(run.path / "model")
        _check_replaceable(out / name)
        replace(model, variables=jax.tree.map(np.float16, model.variables)).save(out / name)
        for dataset in dict.fromkeys(house.dataset for house in left_out):
            test = tuple(house.name for house in left_out if house.dataset == dataset)
            scored = evaluate(Evaluate(run=run.path, test=test, out=out / "runs" / f"{name}-on-{dataset}"), progress)
            runs[f"{name} on {dataset}"] = scored
            scores.append(scored.metrics.assign(set=name, dataset=dataset))
    if not scores:
        return Page("Weights", [f"Trained on {len(names)} houses, with none left out to score."], [])
    data, index = pd.concat(scores, ignore_index=True), ["set", "dataset", "appliance", "model"]
    sheet = metric_sheet("Houses left out", with_cells(summarise(data, index)), index, ["mae", "f1", "sae"])
    return Page("Weights", merged_notes(runs), [sheet], data=data)
