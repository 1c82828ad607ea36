"""A model's predictions and scores on some houses, written to a run folder."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from data_pipeline.choices import Labels
from data_pipeline.files import write_text
from data_pipeline.labels import label
from data_pipeline.notes import Note, NoteKind
from data_pipeline.progress import Progress
from data_pipeline.recording import Recording
from experiments.evaluation import metrics
from experiments.flags import Edges
from experiments.inference.model import Model, member_label
from experiments.reports.gradient_pages import time_pictures
from experiments.reports.run_page import run_page
from experiments.runs.adapted_scoring import predict_adapted
from experiments.storage import run_folder
from experiments.storage.predictions import Predictions
from experiments.storage.run_folder import Run
from experiments.storage.table_files import write_csv, write_parquet


def write_scores(out: Path, model: Model, parts: Sequence[Recording], progress: Progress) -> None:
    """Score the model on `parts`, and fill a claimed run folder. The report comes last, and marks it as finished."""
    identity = Run(out).metadata.identity
    predictions = predict(model, parts, identity.labels, identity.edges, progress, identity.adaptation)
    scores = metrics.score(predictions)
    history = pd.DataFrame(model.history)
    write_parquet(out / "predictions.parquet", predictions.to_frame())
    write_csv(out / "metrics.csv", scores)
    write_csv(out / "history.csv", history)
    run_folder.add_notes(out, [*_divergence_notes(history), *metrics.undefined_notes(scores)])

    run = Run(out)
    page = run_page(run)
    page = replace(page, pictures=page.pictures + time_pictures(run.gradients))
    write_text(out / "report.html", page.html())


def predict(
    model: Model,
    parts: Sequence[Recording],
    labels: Labels,
    edges: Edges,
    progress: Progress,
    adapting: dict[str, Any] | None = None,
) -> Predictions:
    """Every member's watts beside the true ones.

    With cleaned labels, the model is scored as in the GRU+BERT paper: its windows are counted from the start of each
    segment, and an estimate under the appliance's ON threshold becomes 0 W.

    With `adapting`, which is an evaluation's `RunIdentity.adaptation`, the members first adapt to each part.
    """
    thresholds_w = model.task.scaling.thresholds_w
    as_published = labels == "cleaned"
    if adapting:
        estimates = predict_adapted(model, parts, adapting["fridges"], progress)
    else:
        estimates = model.predict(parts, pad=edges == "pad", progress=progress, as_published=as_published)
    frames, watts_by_part = [], []
    for part, (rows, part_watts) in zip(parts, estimates, strict=True):
        frames.append(true_samples(part, rows, thresholds_w, labels))
        watts_by_part.append(part_watts)

    watts = np.concatenate(watts_by_part, axis=1)  # [members, samples, appliances]
    if as_published:
        watts[watts < np.array(list(thresholds_w.values()), np.float32)] = 0
    watts_by_member = {}
    for member, member_watts in zip(model.members, watts, strict=True):
        watts_by_member[member_label(model.name, member.variant), member.seed] = member_watts
    return Predictions(pd.concat(frames, ignore_index=True), watts_by_member, thresholds_w, parts[0].period_s)


def true_samples(part: Recording, rows: np.ndarray, thresholds_w: dict[str, float], labels: Labels) -> pd.DataFrame:
    """The aggregate, and each appliance's true watts and ON label, at the rows that were predicted."""
    labelled = label(part, thresholds_w, labels)
    columns = {
        "house": part.house,
        "timestamp": pd.to_datetime(part.time_ms[rows], unit="ms", utc=True),
        "aggregate": part.aggregate_w[rows],
    }
    for column, name in enumerate(part.appliances):
        columns[f"{name}_true"] = labelled.recording.appliance_w[rows, column]
        columns[f"{name}_on"] = labelled.on[rows, column]
    return pd.DataFrame(columns)


def dead_notes(model: Model) -> list[str]:
    """The notes on the model's dead outputs, with their kind. A stored model keeps only their text."""
    return [Note(text, NoteKind.DEAD_OUTPUT) for text in model.dead_notes or []]


def _divergence_notes(history: pd.DataFrame) -> list[str]:
    """A note for each member whose loss stopped being finite, which says what became of it."""
    kept_rows = history[(history["stage"] == "training") & history["kept"]]
    kept_epochs = {(row.model, row.seed): row.epoch for row in kept_rows.itertuples()}
    notes = []
    for row in history[history["status"] == "diverged"].itertuples():
        if (row.model, row.seed) in kept_epochs:
            outcome = f"It is scored with its best weights, from epoch {kept_epochs[row.model, row.seed]}."
        else:
            outcome = "It has no usable weights and is left out of the scores."
        notes.append(
            f"{row.model}, seed {row.seed}: the loss was not finite in {row.stage} epoch {row.epoch}, "
            f"so it was stopped. {outcome}"
        )
    return notes
