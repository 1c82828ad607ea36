"""`nilm table`: train what is missing, and gather the table's numbers."""

import hashlib
import json
import logging
from functools import partial
from pathlib import Path
from typing import Any

import jax
import pandas as pd

from data_pipeline.scaling import Scaling
from experiments.cluster import all_of
from experiments.commands.evaluate import evaluate
from experiments.config import Evaluate, Table
from experiments.engine.loop import steps_per_epoch
from experiments.evaluation import complexity
from experiments.presets import PRESETS
from experiments.presets.spec import Preset
from experiments.progress import Progress, silent
from experiments.reports.page import Page, check_out
from experiments.reports.sheet import Sheet
from experiments.runs import earlier, settings
from experiments.runs.plan import Plan, plan
from experiments.runs.training import run_plan
from experiments.storage.run_folder import Run, scored_split
from experiments.tables import pages
from experiments.tables.narrowing import Job, Narrowed, narrow
from experiments.tasks import task_named

log = logging.getLogger("nilmjax")


def _digest(facts: Any) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()[:10]


def _folder(planned: Plan) -> Path:
    """Named by what decides its results, so that every table which needs this run finds it."""
    appliances = planned.task.scaling.appliances
    which = f"-{appliances[0]}" if len(appliances) == 1 else ""
    return planned.config.out / "runs" / f"{planned.config.model}{which}-{_digest(planned.identity().to_json())}"


def _kept_settings(jobs: list[Job]) -> earlier.Kept:
    """Checks every run before any trains. Plans hold whole data sets, so they are not kept."""
    kept: earlier.Kept = {}
    for job in jobs:
        kept |= earlier.kept_settings(plan(job.config), _folder)
    return kept


def _estimate_s(planned: Plan) -> float:
    seconds = 0.0
    for task in filter(None, [planned.task.pretraining(), planned.task]):
        steps = steps_per_epoch(task, len(planned.windows("train", task)))
        seconds += task.epochs * complexity.estimated_s(
            task, steps * task.batch_size, len(planned.windows("val", task)) if planned.splits["val"] else 0
        )
    scored = sum(map(len, scored_split(planned.splits))) // planned.task.training_geometry.span
    return (seconds + complexity.estimated_s(planned.task, 0, scored)) * len(planned.members)


def _dry_run(narrowed: Narrowed, jobs: list[Job]) -> Page:
    runs = {}
    kept = _kept_settings(jobs)
    for planned in (earlier.keeping(plan(job.config), kept) for job in jobs):
        folder = _folder(planned)
        state = "done" if Run(folder).finished else "begun" if folder.exists() else "to do"
        minutes = 0 if state == "done" else _estimate_s(planned) / 60
        runs[folder] = (folder.name, state, len(planned.members), planned.task.epochs, minutes)
    data = pd.DataFrame(runs.values(), columns=["Run", "State", "Members", "Epochs", "Minutes"])
    total = (
        f"About {data['Minutes'].sum():,.0f} minutes on this {jax.default_backend().upper()} if no seed stops early. "
        "The estimate comes from each model's FLOPs and a timed matrix product, and may be off by a factor of two."
    )
    sheet = Sheet(narrowed.preset.title, data.assign(Minutes=data["Minutes"].map("{:,.1f}".format)), 2)
    return Page(
        narrowed.preset.title, [*pages.departure_notes(narrowed.preset, narrowed.departures), total], [sheet], data=data
    )


def _measure(narrowed: Narrowed, progress: Progress) -> Page:
    preset, rows = narrowed.preset, []
    scaling = Scaling.nominal(len(preset.appliances))
    with progress("Measuring", len(preset.rows)) as advance:
        for row in preset.rows:
            task = task_named(row.model)
            task = task.with_settings(settings.parse(task, narrowed.own_settings(row)) | {"scaling": scaling})
            found = {"parameters": complexity.parameters(task), "mflops": complexity.flops(task) / 1e6}
            found |= complexity.inference(task, preset.passes)
            if "training_mb" in preset.metrics:
                found["training_mb"] = complexity.training_memory_mb(task)
            rows += [(row.label, 0, "mean", metric, value) for metric, value in found.items()]
            advance(1)
    scores = pd.DataFrame(rows, columns=["model", "seed", "appliance", "metric", "value"])
    device = f"Ours is measured on this machine's {jax.devices()[0].device_kind}, one window at a time."
    return pages.page(narrowed, scores, [device], [])


def _rescored(run: Run, job: Job, houses: tuple[str, ...], preset: Preset, progress: Progress) -> Run:
    data = job.config.data
    facts = [houses, [Path(path).resolve() for path in data], *[preset.labels] * (preset.labels != job.config.labels)]
    out = run.path.with_name(f"{run.path.name}-on-{_digest(facts)}")
    flags: dict[str, Any] = {"labels": preset.labels, "edges": preset.edges, "resample": False}
    scored = evaluate(Evaluate(run=run.path, out=out, test=houses, data=data, **flags), progress)
    return Run(scored.path, [*scored.later_notes, *run.later_notes])


def _complete(narrowed: Narrowed, job: Job, kept: earlier.Kept, progress: Progress) -> Run:
    planned = earlier.keeping(plan(job.config), kept)
    folder = _folder(planned)
    log.info("%s %s", "Reusing" if Run(folder).finished else "Running", folder)
    run = run_plan(planned, folder, progress)
    scored = narrowed.houses.get("scored")
    return _rescored(run, job, scored, narrowed.preset, progress) if scored else run


def table(config: Table, progress: Progress = silent) -> Page:
    """Write one of the papers' tables to `out`, ours beside the published. `data` holds its numbers."""
    narrowed = narrow(config)
    check_out(Path(config.out), config.name, pages.PICTURES if narrowed.preset.split else ())
    if narrowed.preset.split is None:
        if config.dry_run:
            return Page(narrowed.preset.title, ["This table trains nothing. Measuring takes a minute or two."], [])
        page = _measure(narrowed, progress)
    else:
        narrowed.check_data()
        jobs = narrowed.jobs()
        if config.dry_run:
            return _dry_run(narrowed, jobs)
        kept = _kept_settings(jobs)
        runs = all_of([partial(_complete, narrowed, job, kept) for job in jobs], config.cluster, progress)
        page = pages.results_page(narrowed, list(zip(jobs, runs, strict=True)))
        if other := PRESETS.get(narrowed.preset.beside):
            again = [
                (job, _rescored(run, job, job.config.test, other, progress))
                for job, run in zip(jobs, runs, strict=True)
            ]
            page = pages.with_sheet_beside(page, narrowed, again)
    page.save(Path(config.out), config.name)
    return page
