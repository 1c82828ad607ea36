"""`nilm table`: train the runs that a table lacks, and gather its numbers."""

import logging
from functools import partial

from data_pipeline.progress import Progress, silent
from experiments.cluster import all_of
from experiments.commands.evaluate import evaluate
from experiments.config import Evaluate, Table
from experiments.inference import adaptation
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


def _train(planned: Plan, progress: Progress) -> Run:
    """Train, resume or reuse a plan's run."""
    folder = run_folder(planned)
    log.info("%s %s", "Reusing" if Run(folder).finished else "Running", folder)
    return run_plan(planned.with_samples(), folder, progress)


def _trained_runs(jobs: list[Job], cluster: str | None, progress: Progress) -> list[Run]:
    """Each job's run. A run that several jobs share is given to one worker, because a folder takes one writer."""
    plans = plan_jobs(jobs)
    plans_by_folder = {run_folder(planned): planned for planned in plans}
    runs = all_of([partial(_train, planned) for planned in plans_by_folder.values()], cluster, progress)
    runs_by_folder = dict(zip(plans_by_folder, runs, strict=True))
    return [runs_by_folder[run_folder(planned)] for planned in plans]


def _rescore(job: Job, run: Run, houses: tuple[str, ...], preset: Preset, resample: bool, progress: Progress) -> Run:
    """Score a job's run on some houses by a preset's labels, in a folder beside the run's own."""
    identity: list[object] = [houses, [path.resolve() for path in job.config.data]]
    if preset.labels != job.config.labels:
        identity.append(preset.labels)
    if job.adapts:
        identity.append(adaptation.SETTINGS)
    config = Evaluate(
        run=run.path,
        out=run.path.with_name(f"{run.path.name}-on-{digest(identity)}"),
        test=houses,
        data=job.config.data,
        labels=preset.labels,
        edges=preset.edges,
        resample=resample,
        adapt=job.adapts,
    )
    scored = evaluate(config, progress)
    return Run(scored.path, [*scored.later_notes, *run.later_notes])


def _finish(narrowed: Narrowed, job: Job, run: Run, progress: Progress) -> Finished:
    """A job with the scores that the table shows. Other houses, or adaptation, need a scoring beside the run's own."""
    if narrowed.houses.rescored:
        run = _rescore(job, run, narrowed.houses.rescored, narrowed.preset, resample=False, progress=progress)
    elif job.adapts:
        run = _rescore(job, run, job.config.test, narrowed.preset, resample=True, progress=progress)
    return Finished(job, run)


def _trained_page(narrowed: Narrowed, jobs: list[Job], progress: Progress) -> Page:
    trained = list(zip(jobs, _trained_runs(jobs, narrowed.config.cluster, progress), strict=True))
    is_scored_again = narrowed.houses.rescored or any(job.adapts for job in jobs)
    works = [partial(_finish, narrowed, job, run) for job, run in trained]
    finished = all_of(works, narrowed.config.cluster if is_scored_again else None, progress)
    page = pages.results_page(narrowed, finished)

    other_name = narrowed.preset.also_scored_as
    if other_name is None:
        return page
    rescored = []
    for job, run in trained:
        scored = _rescore(job, run, job.config.test, PRESETS[other_name], resample=False, progress=progress)
        rescored.append(Finished(job, scored))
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
