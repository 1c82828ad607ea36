"""`nilm crossval`: leave one house out."""

from dataclasses import fields
from pathlib import Path

import pandas as pd

from data_pipeline import selection
from data_pipeline.errors import InputError
from experiments.config import Crossval, Train, TrainingFlags
from experiments.evaluation import statistics
from experiments.evaluation.metrics import MEAN
from experiments.progress import Progress, silent
from experiments.reports import run_page
from experiments.reports.page import Page, check_out
from experiments.reports.sheet import interval_cells, metric_sheet, summarise, with_cells
from experiments.runs import earlier, plan
from experiments.runs.training import run_plan
from experiments.storage import run_folder


def _folds(config: Crossval) -> dict[str, Train]:
    on_disk = plan.open_data(config.data, [], config.reading)
    names = [selection.find_house(on_disk, spec)[0].name for spec in config.houses]
    if len(names) < 3 or len(set(names)) < len(names):
        raise InputError("--houses needs three or more different houses: one each to test, validate and train on.")
    recipe = {field.name: getattr(config, field.name) for field in fields(TrainingFlags)}
    folds = {}
    for place, name in enumerate(names):
        test, val, *training = (*config.houses[place:], *config.houses[:place])
        out = Path(config.out) / f"without-{name.replace('/', '-')}"
        folds[name] = Train(**recipe, train=tuple(training), val=(val,), test=(test,), out=out)
    return folds


def _summary(config: Crossval, runs: dict[str, run_folder.Run]) -> Page:
    scores = pd.concat([run.metrics.assign(house=house) for house, run in runs.items()], ignore_index=True)
    shown = run_page.appliance_metrics(config.labels)
    per_house = with_cells(summarise(scores[scores["appliance"] == MEAN], ["house", "model"]))
    sheets = [
        *run_page.score_sheets(interval_cells(statistics.across_houses(scores)), shown, ", across houses"),
        metric_sheet("Each house left out (mean ± deviation over seeds)", per_house, ["house", "model"], shown),
    ]
    notes = run_page.merged_notes({f"without {house}": run for house, run in runs.items()})
    notes.append(
        f"Brackets hold Student's {statistics.LEVEL:.0%} intervals over houses. "
        "Folds share training houses, so the intervals are somewhat narrow."
    )
    return Page(f"{config.model_name}, leaving one house out", notes, sheets, data=scores)


def crossval(config: Crossval, progress: Progress = silent) -> Page:
    """Train one run per house, and summarise the scores across houses. `data` holds every fold's metrics."""
    check_out(Path(config.out), "crossval")
    folds = _folds(config)
    # Every fold is checked before any trains. Plans hold whole data sets, so they are not kept.
    kept: earlier.Kept = {}
    for fold in folds.values():
        kept |= earlier.kept_settings(plan.plan(fold), lambda planned: planned.config.out)
    for fold in folds.values():
        if fold.out.exists():
            run_folder.check_same(fold.out, earlier.keeping(plan.plan(fold), kept).identity())
    runs = {
        house: run_plan(earlier.keeping(plan.plan(fold), kept), fold.out, progress) for house, fold in folds.items()
    }
    page = _summary(config, runs)
    page.save(Path(config.out), "crossval")
    return page
