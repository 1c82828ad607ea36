"""A run's scores, learning curves and traces."""

from dataclasses import replace

import pandas as pd

from data_pipeline.notes import Note, kinds_of
from data_pipeline.selection import day
from experiments.evaluation.metrics import JOINT, MEAN
from experiments.reports import figures
from experiments.reports.page import Page, Picture
from experiments.reports.sheet import Sheet, metric_sheet, summarise, with_cells
from experiments.storage.run_folder import Run, scored_split
from experiments.storage.run_metadata import HouseSpan

JOINT_METRICS = ["target_sum_mae", "over_ratio", "violation_wh"]
CURVES = f"Loss per epoch, for up to {figures.MAX_PANELS} models. Dotted lines are training, solid ones validation."
TRACES = "Each appliance's busiest stretch by its true power. The strips below show when it is ON."


def appliance_metrics(labels: str) -> list[str]:
    """The metrics of the paper whose labels these are."""
    return ["accuracy", "f1", "mre", "mae"] if labels == "cleaned" else ["mae", "rmse", "sae", "f1"]


def score_sheets(cells: pd.DataFrame, metrics: list[str], suffix: str) -> list[Sheet]:
    each = cells[cells["appliance"] != JOINT]
    order = {name: place for place, name in enumerate(each["appliance"].unique())}
    each = each.sort_values("appliance", key=lambda names: names.map(order), kind="stable")
    if len(order) == 2:
        each = each[each["appliance"] != MEAN]
    return [
        metric_sheet(f"Each appliance{suffix}", each, ["appliance", "model"], metrics),
        metric_sheet(f"All appliances together{suffix}", cells, ["model"], JOINT_METRICS),
    ]


def data_sheet(splits: dict[str, list[HouseSpan]]) -> Sheet:
    def dates(first_ms: int, end_ms: int) -> str:
        return f"{day(first_ms)}..{day(end_ms - 1)}" if day(first_ms) > "2000" else "undated"

    rows = [
        (role, part.house, dates(part.first_ms, part.end_ms), f"{part.days:.1f}", f"{part.samples:,}")
        for role, parts in splits.items()
        for part in parts
    ]
    return Sheet("Data", pd.DataFrame(rows, columns=["Split", "House", "Dates", "Days of data", "Samples"]), 3)


def histories(history: pd.DataFrame) -> dict[str, pd.DataFrame]:
    groups = history.groupby(["model", "stage"], sort=False)
    return {f"{model}" + ("" if stage == "training" else f", {stage}"): rows for (model, stage), rows in groups}


def merged_notes(runs: dict[str, Run]) -> list[str]:
    """Each note once, with the names of the runs that have it unless all do."""
    owners: dict[str, list[str]] = {}
    for name, run in runs.items():
        for note in run.notes:
            owners.setdefault(note, []).append(name)
    merged = []
    for note, names in owners.items():
        in_every_run = len(names) == len(runs)
        merged.append(note if in_every_run else Note(f"{'; '.join(names)}: {note}", *kinds_of(note)))
    return merged


def summary_page(run: Run) -> Page:
    """The tables alone."""
    identity, metrics = run.metadata.identity, run.metrics
    seeds = len(identity.seeds)
    suffix = f" (mean ± deviation over {seeds} seeds)" if seeds > 1 else " (one seed)"
    cells = with_cells(summarise(metrics, ["model", "appliance"]))
    sheets = [
        *score_sheets(cells, appliance_metrics(identity.labels), suffix),
        data_sheet(run.metadata.splits),
    ]
    scored = dict.fromkeys(part.house for part in scored_split(run.metadata.splits))
    return Page(f"{identity.model} on {', '.join(scored)}", run.notes, sheets, data=metrics)


def run_page(run: Run) -> Page:
    predictions = run.predictions
    pictures = [
        Picture("curves", CURVES, figures.curves(histories(run.history))),
        Picture("traces", TRACES, figures.traces(dict.fromkeys(predictions.metered, predictions))),
    ]
    return replace(summary_page(run), pictures=pictures)
