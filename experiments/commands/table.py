"""`nilm table`: train the runs that a table lacks, and gather its numbers."""

import logging
from functools import partial

from data_pipeline.progress import Progress, silent
from experiments.cluster import all_of
from experiments.commands.evaluate import evaluate
from experiments.config import Evaluate, Table
from experiments.presets import PRESETS
from experiments.presets.spec import Preset
from experiments.reports.page import Page, check_out
from experiments.runs.plan import Plan
from experiments.runs.training import run_plan
from experiments.storage.run_folder import Run
from experiments.tables import pages
from experiments.tables.dry_run import dry_run_page
from experiments.tables.houses import check_data
from experiments.tables.jobs import Finished, Job, digest, jobs_of, plan_jobs, run_folder
from experiments.tables.measuring import complexity_page
from experiments.tables.narrowing import Narrowed, narrow
from experiments.tables.pictures import PICTURE_NAMES

log = logging.getLogger("nilmjax")


def _rescore(finished: Finished, houses: tuple[str, ...], preset: Preset, progress: Progress) -> Finished:
    """Score a run on some houses by a preset's labels, in a folder beside the run's own."""
    job, run = finished
    identity: list[object] = [houses, [path.resolve() for path in job.config.data]]
    if preset.labels != job.config.labels:
        identity.append(preset.labels)
    config = Evaluate(
        run=run.path,
        out=run.path.with_name(f"{run.path.name}-on-{digest(identity)}"),
        test=houses,
        data=job.config.data,
        labels=preset.labels,
        edges=preset.edges,
        resample=False,
    )
    scored = evaluate(config, progress)
    return Finished(job, Run(scored.path, [*scored.later_notes, *run.later_notes]))


def _finish(narrowed: Narrowed, job: Job, planned: Plan, progress: Progress) -> Finished:
    """Train, resume or reuse a job's run, and score it on the houses that the table shows."""
    folder = run_folder(planned)
    log.info("%s %s", "Reusing" if Run(folder).finished else "Running", folder)
    finished = Finished(job, run_plan(planned.with_samples(), folder, progress))
    if narrowed.houses.rescored:
        return _rescore(finished, narrowed.houses.rescored, narrowed.preset, progress)
    return finished


def _trained_page(narrowed: Narrowed, jobs: list[Job], progress: Progress) -> Page:
    works = [partial(_finish, narrowed, job, planned) for job, planned in zip(jobs, plan_jobs(jobs), strict=True)]
    finished = all_of(works, narrowed.config.cluster, progress)
    page = pages.results_page(narrowed, finished)

    other_name = narrowed.preset.also_scored_as
    if other_name is None:
        return page
    rescored = [_rescore(one, one.job.config.test, PRESETS[other_name], progress) for one in finished]
    return pages.with_scores_as_in(page, narrowed, other_name, rescored)


def table(config: Table, progress: Progress = silent) -> Page:
    """Write one of the papers' tables to `out`, with our numbers beside the published ones. `data` holds them all."""
    narrowed = narrow(config)
    preset = narrowed.preset
    if preset.split is None:
        check_out(config.out, config.name)
        if config.dry_run:
            return Page(preset.title, ["This table trains nothing. Measuring takes a minute or two."], [])
        page = complexity_page(narrowed, progress)
    else:
        check_out(config.out, config.name, PICTURE_NAMES)
        check_data(preset, narrowed.houses, config.data)
        jobs = jobs_of(narrowed)
        if config.dry_run:
            return dry_run_page(narrowed, jobs)
        page = _trained_page(narrowed, jobs, progress)
    page.save(config.out, config.name)
    return page
