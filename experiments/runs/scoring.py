"""A model's predictions and scores on some houses, written to a run folder."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from data_pipeline.choices import Labels
from data_pipeline.files import write_text
from data_pipeline.labels import label
from data_pipeline.notes import Note, NoteKind
from data_pipeline.recording import Recording
from experiments.evaluation import metrics
from experiments.flags import Edges
from experiments.inference.model import Model, member_label
from experiments.progress import Progress
from experiments.reports.gradient_pages import time_pictures
from experiments.reports.run_page import run_page
from experiments.storage import run_folder
from experiments.storage.predictions import Predictions
from experiments.storage.run_folder import Run
from experiments.storage.table_files import write_csv, write_parquet


def predict(model: Model, parts: Sequence[Recording], labels: Labels, edges: Edges, progress: Progress) -> Predictions:
    thresholds_w = model.task.scaling.thresholds_w
    predicted = model.predict(parts, edges == "pad", progress, as_published=labels == "cleaned")
    frames = []
    for part, (rows, _) in zip(parts, predicted, strict=True):
        truth = label(part, thresholds_w, labels)
        columns = {
            "house": part.house,
            "timestamp": pd.to_datetime(part.time_ms[rows], unit="ms", utc=True),
            "aggregate": part.aggregate_w[rows],
        }
        for column, name in enumerate(part.appliances):
            columns |= {
                f"{name}_true": truth.recording.appliance_w[rows, column],
                f"{name}_on": truth.on[rows, column],
            }
        frames.append(pd.DataFrame(columns))
    watts = np.concatenate([watts for _, watts in predicted], axis=1)
    if labels == "cleaned":
        watts[watts < np.array(list(thresholds_w.values()), np.float32)] = 0
    keys = [(member_label(model.name, member.variant), member.seed) for member in model.members]
    samples = pd.concat(frames, ignore_index=True)
    return Predictions(samples, dict(zip(keys, watts, strict=True)), thresholds_w, parts[0].period_s)


def training_notes(model: Model) -> list[str]:
    history = pd.DataFrame(model.history)
    trained = history[history["stage"] == "training"]
    kept = trained[trained["kept"]].set_index(["model", "seed"])["epoch"]
    return [
        f"{row.model}, seed {row.seed}: the loss was not finite in {row.stage} epoch {row.epoch}, so it was stopped. "
        + (
            f"It is scored with its best weights, from epoch {kept[row.model, row.seed]}."
            if (row.model, row.seed) in kept.index
            else "It has no usable weights and is left out of the scores."
        )
        for row in history[history["status"] == "diverged"].itertuples()
    ]


def dead_notes(model: Model) -> list[str]:
    """The notes on the model's dead outputs. A stored model keeps only their text."""
    return [Note(text, NoteKind.DEAD_OUTPUT) for text in model.dead_notes or []]


def write_scores(out: Path, model: Model, parts: Sequence[Recording], progress: Progress) -> None:
    """Fill a claimed folder. The report comes last, and marks the run as finished."""
    identity = Run(out).metadata.identity
    predictions = predict(model, parts, identity.labels, identity.edges, progress)
    scores = metrics.score(predictions)
    write_parquet(out / "predictions.parquet", predictions.to_frame())
    write_csv(out / "metrics.csv", scores)
    write_csv(out / "history.csv", pd.DataFrame(model.history))
    run_folder.add_notes(out, [*training_notes(model), *metrics.undefined_notes(scores)])
    page = run_page(Run(out))
    write_text(out / "report.html", replace(page, pictures=page.pictures + time_pictures(Run(out).gradients)).html())
