"""`nilm report`: runs side by side, on the samples that they share."""

from collections.abc import Sequence

import pandas as pd

from data_pipeline.errors import InputError
from data_pipeline.files import write_text
from data_pipeline.progress import Progress, silent
from experiments.config import Report
from experiments.evaluation import metrics, statistics
from experiments.evaluation.comparison import join
from experiments.reports import figures, run_page
from experiments.reports.ownership import check_html_out
from experiments.reports.page import Page, Picture
from experiments.reports.sheet import Sheet, interval_cells, summarise
from experiments.storage.predictions import Predictions
from experiments.storage.run_folder import Run
from experiments.storage.table_files import path_text


def report(config: Report, progress: Progress = silent) -> Page:
    """Compare runs and write one HTML file. The page's `data` holds every score, interval and paired difference."""
    if not config.runs:
        raise InputError("Name one or more run folders to compare.")
    check_html_out(config.out, "--out")
    runs = _by_name([Run(path) for path in dict.fromkeys(config.runs)])
    shared = _shared_predictions(runs)
    estimates = statistics.bootstrap(shared.with_always_off())
    first_run = next(iter(runs.values()))
    page = Page(
        title=f"Comparison of {', '.join(runs)}",
        notes=run_page.merged_notes(runs) + _method_notes(shared),
        sheets=_sheets(estimates, baseline=shared.models[0], labels=first_run.metadata.identity.labels),
        pictures=_pictures(shared),
        data=estimates,
    )
    write_text(config.out, page.html())
    return page


def _by_name(runs: Sequence[Run]) -> dict[str, Run]:
    """The runs by their folders' names or, if two of those are the same, by their whole paths."""
    by_folder_name = {path_text(run.path.resolve().name): run for run in runs}
    if len(by_folder_name) == len(runs):
        return by_folder_name
    return {path_text(run.path): run for run in runs}


def _shared_predictions(runs: dict[str, Run]) -> Predictions:
    """If two runs hold a model of the same name, every model's name starts with that of its run."""
    models = []
    for run in runs.values():
        models += run.predictions.models
    if len(set(models)) == len(models):
        return join([("", run.predictions) for run in runs.values()])
    return join([(f"{name}: ", run.predictions) for name, run in runs.items()])


def _method_notes(shared: Predictions) -> list[str]:
    days = statistics.days_covered(shared)
    scope = f"Scored on the {len(shared.samples):,} samples ({days:.1f} days) that all runs share, averaged over seeds."
    if not statistics.enough_days(shared):
        return [scope, f"Too few days for confidence intervals: at least {statistics.MIN_DAYS} are needed."]
    intervals = (
        f"Brackets hold {statistics.LEVEL:.0%} intervals from {statistics.RESAMPLES:,} resamples of whole days. "
        "They show how scores vary from day to day in these houses, not from house to house."
    )
    return [scope, intervals]


def _sheets(estimates: pd.DataFrame, baseline: str, labels: str) -> list[Sheet]:
    """Every model's scores, and then the other models' differences from the `baseline` model."""
    shown_metrics = run_page.appliance_metrics(labels)
    scores = interval_cells(estimates)
    others = estimates[estimates["model"] != baseline]
    differences = interval_cells(others, value="difference", low="difference_low", high="difference_high", sign="+")
    return [
        *run_page.score_sheets(scores, shown_metrics, suffix=""),
        *run_page.score_sheets(differences, shown_metrics, suffix=f": paired difference from {baseline}"),
    ]


def _pictures(shared: Predictions) -> list[Picture]:
    summary = summarise(metrics.score(shared), ["model", "appliance"])
    bars = figures.bars(summary[summary["appliance"] != metrics.JOINT], ["mae", "f1"])
    traces = figures.traces(dict.fromkeys(shared.metered, shared))
    return [Picture("bars", "Whiskers are deviations over seeds.", bars), Picture("traces", run_page.TRACES, traces)]
