"""Puts a run's scores, learning curves and power traces on a page. Pages that compare runs use the same parts."""

from dataclasses import replace

import pandas as pd

from data_pipeline.notes import Note, kinds_of
from data_pipeline.selection import day
from experiments.evaluation.metrics import JOINT, MEAN
from experiments.reports import figures
from experiments.reports.page import Page, Picture
from experiments.reports.sheet import Sheet, metric_sheet, summarise, with_cells
from experiments.reports.trace_panel import is_dated
from experiments.storage.run_folder import Run, scored_split
from experiments.storage.run_metadata import HouseSpan

JOINT_METRICS = ["target_sum_mae", "over_ratio", "violation_wh"]
# The captions of the learning curves and of the power traces.
CURVES = f"Loss per epoch, for up to {figures.MAX_PANELS} models. Dotted lines are training, solid ones validation."
TRACES = "Each appliance's busiest stretch by its true power. The strips below show when it is ON."


def appliance_metrics(labels: str) -> list[str]:
    """The metrics to show for each appliance: GRU+BERT's with that paper's cleaned labels, or else RAPC-Net's."""
    if labels == "cleaned":
        return ["accuracy", "f1", "mre", "mae"]
    return ["mae", "rmse", "sae", "f1"]


def score_sheets(cells: pd.DataFrame, metrics: list[str], suffix: str) -> list[Sheet]:
    """A sheet of these metrics for each appliance, and a sheet of the joint metrics. `suffix` ends both titles.

    `cells` has a row with a `cell` for each `model`, `appliance` and `metric`.
    """
    appliance_rows = cells[cells["appliance"] != JOINT]
    names = list(appliance_rows["appliance"].unique())
    appliances = [name for name in names if name != MEAN]
    # The mean over a single appliance would only repeat it.
    if len(appliances) == 1:
        appliance_rows = appliance_rows[appliance_rows["appliance"] != MEAN]
    # Each appliance's models stand together, and the appliances keep their order.
    appliance_rows = appliance_rows.sort_values("appliance", key=lambda column: column.map(names.index), kind="stable")
    return [
        metric_sheet(f"Each appliance{suffix}", appliance_rows, ["appliance", "model"], metrics),
        metric_sheet(f"All appliances together{suffix}", cells, ["model"], JOINT_METRICS),
    ]


def _date_range(span: HouseSpan) -> str:
    if not is_dated(pd.Timestamp(span.first_ms, unit="ms")):
        return "undated"
    last_ms = span.end_ms - 1
    return f"{day(span.first_ms)}..{day(last_ms)}"


def data_sheet(splits: dict[str, list[HouseSpan]]) -> Sheet:
    """A sheet that says which houses and dates each split holds."""
    rows = []
    for split, spans in splits.items():
        for span in spans:
            rows.append([split, span.house, _date_range(span), f"{span.days:.1f}", f"{span.samples:,}"])
    cells = pd.DataFrame(rows, columns=["Split", "House", "Dates", "Days of data", "Samples"])
    return Sheet("Data", cells, labels=3)


def histories(history: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The rows of history.csv for each model and stage of training, keyed by the title of their panel."""
    rows_by_title = {}
    for (model, stage), rows in history.groupby(["model", "stage"], sort=False):
        title = str(model) if stage == "training" else f"{model}, {stage}"
        rows_by_title[title] = rows
    return rows_by_title


def merged_notes(runs: dict[str, Run]) -> list[str]:
    """The notes of several named runs, each once. A note that only some of the runs have starts with their names."""
    names_by_note: dict[str, list[str]] = {}
    for name, run in runs.items():
        for note in run.notes:
            names_by_note.setdefault(note, []).append(name)
    merged = []
    for note, names in names_by_note.items():
        if len(names) == len(runs):
            merged.append(note)
        else:
            merged.append(Note(f"{'; '.join(names)}: {note}", *kinds_of(note)))
    return merged


def summary_page(run: Run) -> Page:
    """A run's page with its tables but no figures, as a terminal shows it."""
    identity = run.metadata.identity
    splits = run.metadata.splits
    metrics = run.metrics

    seed_count = len(identity.seeds)
    suffix = f" (mean ± deviation over {seed_count} seeds)" if seed_count > 1 else " (one seed)"
    cells = with_cells(summarise(metrics, ["model", "appliance"]))
    sheets = score_sheets(cells, appliance_metrics(identity.labels), suffix)
    sheets.append(data_sheet(splits))

    scored_houses = dict.fromkeys(span.house for span in scored_split(splits))
    title = f"{identity.model} on {', '.join(scored_houses)}"
    return Page(title, run.notes, sheets, data=metrics)


def run_page(run: Run) -> Page:
    """A run's whole page, with its learning curves and a power trace of each metered appliance."""
    predictions = run.predictions
    predictions_by_appliance = dict.fromkeys(predictions.metered, predictions)
    pictures = [Picture("curves", CURVES, figures.curves(histories(run.history)))]
    if predictions_by_appliance:
        pictures.append(Picture("traces", TRACES, figures.traces(predictions_by_appliance)))
    return replace(summary_page(run), pictures=pictures)
