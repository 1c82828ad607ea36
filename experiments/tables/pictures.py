"""A table's figures: score bars, error against feasibility, learning curves and traces."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from experiments.evaluation.comparison import join
from experiments.evaluation.metrics import JOINT, MEAN
from experiments.presets.spec import Preset
from experiments.reports import figures, run_page
from experiments.reports.page import Picture
from experiments.storage.predictions import Predictions
from experiments.tables.jobs import Finished

PICTURE_NAMES = ("bars", "feasibility", "curves", "traces")
BAR_METRICS = ("mae", "f1")
# Traces show a table's last rows, which are the paper's own models. More lines than this cannot be told apart.
TRACED_MODELS = 3


def _bars(preset: Preset, metrics: list[str], ours: pd.DataFrame, published: pd.DataFrame) -> Picture:
    left_out = [JOINT, MEAN] if len(preset.appliances) == 1 else [JOINT]
    figure = figures.bars(ours[~ours["appliance"].isin(left_out)], metrics, published)
    return Picture("bars", "Scores per appliance. Whiskers are deviations over seeds.", figure)


def _curves(preset: Preset, finished: Sequence[Finished]) -> Picture:
    histories = {}
    # An adapted row has the history of the row whose run it shares.
    trained = [one for one in finished if not one.job.adapts] or finished
    for job, run in trained:
        history = run.history
        history["model"] = history["model"].replace(job.row_labels)
        for title, rows in run_page.histories(history).items():
            if preset.network_per_appliance:
                title = f"{title}\n{job.config.appliances[0]}"
            histories[title] = rows
    return Picture("curves", run_page.CURVES, figures.curves(histories))


def _last_models_predictions(finished: Sequence[Finished], appliance: str) -> Predictions:
    """The predictions of the table's last models for an appliance, on the samples that they share."""
    with_appliance = [one for one in finished if appliance in one.job.config.appliances]
    no_prefix = ""
    labelled = []
    for job, run in with_appliance[-TRACED_MODELS:]:
        predictions = run.predictions
        watts = {(job.row_labels[model], seed): values for (model, seed), values in predictions.watts.items()}
        labelled.append((no_prefix, replace(predictions, watts=watts)))
    shared = join(labelled)

    # One run may hold many of the table's rows, as variants.
    last_models = shared.models[-TRACED_MODELS:]
    watts = {(model, seed): values for (model, seed), values in shared.watts.items() if model in last_models}
    return replace(shared, watts=watts)


def _traces(preset: Preset, finished: Sequence[Finished]) -> list[Picture]:
    """The picture of the metered appliances' power, or none if the scored houses meter none."""
    by_appliance = {}
    for appliance in preset.appliances:
        predictions = _last_models_predictions(finished, appliance)
        if appliance in predictions.metered:
            by_appliance[appliance] = predictions
    if not by_appliance:
        return []
    return [Picture("traces", run_page.TRACES, figures.traces(by_appliance))]


def draw_pictures(
    preset: Preset, finished: Sequence[Finished], ours: pd.DataFrame, published: pd.DataFrame
) -> list[Picture]:
    """The figures that suit the table's metrics. `ours` and `published` are the two parts of the table's data."""
    pictures = []
    bar_metrics = [metric for metric in BAR_METRICS if metric in preset.metrics]
    if bar_metrics:
        pictures.append(_bars(preset, bar_metrics, ours, published))
    if "over_ratio" in preset.metrics:
        caption = "Joint error against physical feasibility. Lower left is better."
        pictures.append(Picture("feasibility", caption, figures.feasibility(ours, published)))
    pictures.append(_curves(preset, finished))
    pictures += _traces(preset, finished)
    return pictures
