"""The complexity tables, which measure the size and speed of untrained networks."""

import jax
import pandas as pd

from data_pipeline.progress import Progress
from data_pipeline.scaling import Scaling
from experiments.evaluation import complexity
from experiments.evaluation.metrics import MEAN
from experiments.presets.spec import Row
from experiments.reports.page import Page
from experiments.runs import settings
from experiments.tables.narrowing import Narrowed
from experiments.tables.pages import scores_page
from experiments.tasks import task_named


def _measure(narrowed: Narrowed, row: Row) -> dict[str, float]:
    preset = narrowed.preset
    task = task_named(row.model)
    task = task.with_settings(settings.checked(task, narrowed.settings_of(row)))
    task = task.with_settings({"scaling": Scaling.nominal(len(preset.appliances))})

    measures = {"parameters": complexity.parameters(task), "mflops": complexity.flops(task) / 1e6}
    measures |= complexity.inference(task, preset.passes)
    if "training_mb" in preset.metrics:
        measures["training_mb"] = complexity.training_memory_mb(task)
    return measures


def complexity_page(narrowed: Narrowed, progress: Progress) -> Page:
    """Measure each row's network on this machine, and set the results beside the published ones."""
    scores = []
    with progress("Measuring", len(narrowed.preset.rows)) as advance:
        for row in narrowed.preset.rows:
            for metric, value in _measure(narrowed, row).items():
                scores.append({"model": row.label, "seed": 0, "appliance": MEAN, "metric": metric, "value": value})
            advance(1)
    device_note = f"Ours is measured on this machine's {jax.devices()[0].device_kind}, one window at a time."
    return scores_page(narrowed, pd.DataFrame(scores), notes=[device_note])
