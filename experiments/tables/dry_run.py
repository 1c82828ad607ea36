"""`nilm table --dry-run`: the runs that a table needs, and about how long they would take."""

from collections.abc import Sequence
from pathlib import Path

import jax
import pandas as pd

from experiments.evaluation import complexity
from experiments.reports.page import Page
from experiments.reports.sheet import Sheet
from experiments.runs.plan import Plan
from experiments.storage.run_folder import Run, scored_split
from experiments.tables.jobs import Job, plan_jobs, run_folder
from experiments.tables.narrowing import Narrowed
from experiments.tables.pages import departure_notes


def _estimated_s(planned: Plan) -> float:
    """The seconds to train, validate and score all of a run's members, if none stops early."""
    member_s = 0.0
    for task in (planned.task.recipe.pretraining(planned.task), planned.task):
        if task is None:
            continue
        train_windows = task.recipe.epoch_steps(len(planned.windows("train", task))) * task.recipe.batch_size
        val_windows = len(planned.windows("val", task)) if planned.validates else 0
        member_s += task.recipe.epochs * complexity.estimated_s(task, train_windows, val_windows)
    scored_samples = sum(len(recording) for recording in scored_split(planned.splits))
    scored_windows = scored_samples // planned.task.training_geometry.span
    member_s += complexity.estimated_s(planned.task, 0, scored_windows)
    return member_s * len(planned.members)


def _state(folder: Path) -> str:
    if Run(folder).finished:
        return "done"
    return "begun" if folder.exists() else "to do"


def dry_run_page(narrowed: Narrowed, jobs: Sequence[Job]) -> Page:
    """A page with one line for each run. Nothing is trained or written."""
    # Two jobs may be the same run, as rows that differ only in their epochs are under --epochs.
    lines_by_folder = {}
    for planned in plan_jobs(jobs):
        folder = run_folder(planned)
        state = _state(folder)
        lines_by_folder[folder] = {
            "Run": folder.name,
            "State": state,
            "Members": len(planned.members),
            "Epochs": planned.task.recipe.epochs,
            "Minutes": 0 if state == "done" else _estimated_s(planned.with_samples()) / 60,
        }
    data = pd.DataFrame(list(lines_by_folder.values()))

    total = (
        f"About {data['Minutes'].sum():,.0f} minutes on this {jax.default_backend().upper()} if no seed stops early. "
        "The estimate comes from each model's FLOPs and a timed matrix product, and may be off by a factor of two."
    )
    if any(job.adapts for job in jobs):
        total += " It leaves out adaptation, which takes about half a minute on a CPU for each seed and test house."
    title = narrowed.preset.title
    sheet = Sheet(title, data.assign(Minutes=data["Minutes"].map("{:,.1f}".format)), labels=2)
    return Page(title, [*departure_notes(narrowed.preset, narrowed.departures), total], [sheet], data=data)
