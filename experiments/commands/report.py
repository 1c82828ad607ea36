"""`nilm report`: runs side by side on the samples that they share."""

from collections.abc import Sequence
from pathlib import Path

from data_pipeline.errors import InputError
from data_pipeline.files import write_text
from experiments.config import Report
from experiments.evaluation import metrics, statistics
from experiments.evaluation.comparison import join
from experiments.progress import Progress, silent
from experiments.reports import figures, run_page
from experiments.reports.ownership import check_html_out
from experiments.reports.page import Page, Picture
from experiments.reports.sheet import interval_cells, summarise
from experiments.storage.predictions import Predictions
from experiments.storage.run_folder import Run
from experiments.storage.table_files import path_text


def _notes(runs: Sequence[Run], names: Sequence[str], shared: Predictions) -> list[str]:
    days = statistics.days_covered(shared)
    scope = f"Scored on the {len(shared.samples):,} samples ({days:.1f} days) that all runs share, averaged over seeds."
    method = (
        f"Brackets hold {statistics.LEVEL:.0%} intervals from {statistics.RESAMPLES:,} resamples of whole days. "
        "They show how scores vary from day to day in these houses, not from house to house."
        if statistics.enough_days(shared)
        else f"Too few days for confidence intervals: at least {statistics.MIN_DAYS} are needed."
    )
    return [*run_page.merged_notes(dict(zip(names, runs, strict=True))), scope, method]


def report(config: Report, progress: Progress = silent) -> Page:
    """Compare runs and write one HTML file. `data` holds every score, interval and paired difference."""
    out, runs = Path(config.out), [Run(path) for path in dict.fromkeys(map(Path, config.runs))]
    if not runs:
        raise InputError("Name one or more run folders to compare.")
    check_html_out(out, "--out")
    models = [model for run in runs for model in run.predictions.models]
    names = [path_text(run.path.resolve().name) for run in runs]
    names = names if len(set(names)) == len(names) else [path_text(run.path) for run in runs]
    prefixes = [""] * len(runs) if len(set(models)) == len(models) else [f"{name}: " for name in names]
    shared = join([(prefix, run.predictions) for prefix, run in zip(prefixes, runs, strict=True)])
    estimates = statistics.bootstrap(shared.with_always_off())
    shown, first = run_page.appliance_metrics(runs[0].metadata.identity.labels), shared.models[0]
    differences = interval_cells(
        estimates[estimates["model"] != first], "difference", "difference_low", "difference_high", "+"
    )
    sheets = run_page.score_sheets(interval_cells(estimates), shown, "")
    sheets += run_page.score_sheets(differences, shown, f": paired difference from {first}")
    summary = summarise(metrics.score(shared), ["model", "appliance"])
    pictures = [
        Picture(
            "bars",
            "Whiskers are deviations over seeds.",
            figures.bars(summary[summary["appliance"] != metrics.JOINT], ["mae", "f1"]),
        ),
        Picture("traces", run_page.TRACES, figures.traces(dict.fromkeys(shared.metered, shared))),
    ]
    page = Page(f"Comparison of {', '.join(names)}", _notes(runs, names, shared), sheets, pictures, estimates)
    write_text(out, page.html())
    return page
