"""`nilm report`: runs side by side on the samples that they share."""

from collections.abc import Sequence
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd

from data_pipeline.errors import InputError
from data_pipeline.files import write_text
from experiments.config import Report
from experiments.evaluation import metrics, statistics
from experiments.evaluation.predictions import Predictions
from experiments.progress import Progress, silent
from experiments.reports import figures, run_page
from experiments.reports.ownership import check_html_out
from experiments.reports.page import Page, Picture
from experiments.reports.sheet import interval_cells, summarise
from experiments.reports.text import path_text
from experiments.runs.folder import Run


def _keys(predictions: Predictions) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(predictions.samples[["house", "timestamp"]])


def join(named: Sequence[tuple[str, Predictions]]) -> Predictions:
    """The samples and appliances that all have. A model's name gains its prefix."""
    each = [predictions for _, predictions in named]
    appliances = [name for name in each[0].appliances if all(name in other.appliances for other in each)]
    keys = reduce(lambda a, b: a[a.isin(b)], map(_keys, each))
    if not appliances or keys.empty or len({other.period_s for other in each}) > 1:
        raise InputError(
            "These runs share no appliance, or no scored samples at one period. "
            "Score them on the same houses with `nilm evaluate` first."
        )
    columns = [
        "house",
        "timestamp",
        "aggregate",
        *(f"{name}_{kind}" for name in appliances for kind in ("true", "on")),
    ]
    thresholds_w = {name: each[0].thresholds_w[name] for name in appliances}
    samples = each[0].samples.iloc[_keys(each[0]).get_indexer(keys)][columns].reset_index(drop=True)
    watts: dict[tuple[str, int], np.ndarray] = {}
    for prefix, other in named:
        rows = _keys(other).get_indexer(keys)
        same_truth = samples.equals(other.samples.iloc[rows][columns].reset_index(drop=True))
        if not same_truth or not thresholds_w.items() <= other.thresholds_w.items():
            raise InputError(
                "These runs were scored against different data, labels or thresholds, so they do not compare."
            )
        index = np.ix_(rows, [other.appliances.index(name) for name in appliances])
        watts |= {(prefix + model, seed): values[index] for (model, seed), values in other.watts.items()}
    return Predictions(samples, watts, thresholds_w, each[0].period_s)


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
    shown, first = run_page.appliance_metrics(runs[0].config["identity"]["labels"]), shared.models[0]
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
