"""`nilm crossval`: leave-one-house-out cross-validation."""

from dataclasses import fields

import pandas as pd

from data_pipeline import selection
from data_pipeline.errors import InputError
from data_pipeline.progress import Progress, silent
from experiments.config import Crossval, Train, TrainingFlags
from experiments.evaluation import statistics
from experiments.evaluation.metrics import MEAN
from experiments.reports import run_page
from experiments.reports.page import Page, check_out
from experiments.reports.sheet import interval_cells, metric_sheet, summarise, with_cells
from experiments.runs import earlier
from experiments.runs.plan import Plan, plan
from experiments.runs.splits import open_data
from experiments.runs.training import run_plan
from experiments.storage.run_folder import Run, check_same

_FILE_STEM = "crossval"
_MIN_HOUSES = 3


def crossval(config: Crossval, progress: Progress = silent) -> Page:
    """Train one run for each house, and summarise the scores across houses. `data` holds every fold's metrics."""
    check_out(config.out, _FILE_STEM)
    runs = {}
    for house, planned in _checked_plans(_folds(config)).items():
        runs[house] = run_plan(planned.with_samples(), planned.config.out, progress)
    page = _summary(config, runs)
    page.save(config.out, _FILE_STEM)
    return page


def _folds(config: Crossval) -> dict[str, Train]:
    """Each fold's command, by its test house. The next house in the list validates, and the others train."""
    available = open_data(config.data, appliances=[], reading=config.reading)
    names = [selection.find_house(available, spec)[0].name for spec in config.houses]
    if len(names) < _MIN_HOUSES or len(set(names)) < len(names):
        raise InputError("--houses needs three or more different houses: one each to test, validate and train on.")
    shared_flags = {field.name: getattr(config, field.name) for field in fields(TrainingFlags)}
    folds = {}
    for index, name in enumerate(names):
        test, val, *training = config.houses[index:] + config.houses[:index]
        out = config.out / f"without-{name.replace('/', '-')}"
        folds[name] = Train(**shared_flags, train=tuple(training), val=(val,), test=(test,), out=out)
    return folds


def _checked_plans(folds: dict[str, Train]) -> dict[str, Plan]:
    """Plan every fold and check its folder, so that a mistake shows before any fold trains.

    Each fold holds all the houses, so the plans wait without their samples.
    """
    plans = [plan(fold).without_samples() for fold in folds.values()]
    plans = earlier.as_begun(plans, folder_of=lambda fold: fold.config.out)
    for planned in plans:
        check_same(planned.config.out, planned.identity())
    return dict(zip(folds, plans, strict=True))


def _summary(config: Crossval, runs: dict[str, Run]) -> Page:
    scores = pd.concat([run.metrics.assign(house=house) for house, run in runs.items()], ignore_index=True)
    shown_metrics = run_page.appliance_metrics(config.labels)
    across_houses = interval_cells(statistics.across_houses(scores))
    each_house = with_cells(summarise(scores[scores["appliance"] == MEAN], ["house", "model"]))
    sheets = [
        *run_page.score_sheets(across_houses, shown_metrics, suffix=", across houses"),
        metric_sheet(
            "Each house left out (mean ± deviation over seeds)", each_house, ["house", "model"], shown_metrics
        ),
    ]
    notes = run_page.merged_notes({f"without {house}": run for house, run in runs.items()})
    notes.append(
        f"Brackets hold Student's {statistics.LEVEL:.0%} intervals over houses. "
        "Folds share training houses, so the intervals are somewhat narrow."
    )
    return Page(f"{config.model_name}, leaving one house out", notes, sheets, data=scores)
