"""The runs that a table needs, and the folders that they lie in."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from experiments.config import Train
from experiments.inference.model import member_label
from experiments.presets.spec import Row
from experiments.runs import earlier
from experiments.runs.plan import Plan, plan
from experiments.storage.run_folder import Run
from experiments.tables.houses import extra_training_houses
from experiments.tables.narrowing import Narrowed

DIGEST_LENGTH = 10


@dataclass(frozen=True)
class Job:
    """One run, and the table's rows that come from one scoring of it. Several jobs may have the same run."""

    rows: tuple[Row, ...]
    config: Train

    @property
    def adapts(self) -> bool:
        """Whether the table shows the run's scores after adaptation to each test house."""
        return self.rows[0].adapts

    @property
    def row_labels(self) -> dict[str, str]:
        """From the run's name for each of its models, such as `rapc[M7]`, to the table's label for it."""
        return {member_label(row.model, row.label if row.is_variant else ""): row.label for row in self.rows}


class Finished(NamedTuple):
    """A job, and the folder that holds the scores which the table shows for it."""

    job: Job
    run: Run


def _job(narrowed: Narrowed, rows: tuple[Row, ...], appliances: tuple[str, ...]) -> Job:
    """The job for rows that differ only in their traced settings."""
    preset, config, houses = narrowed.preset, narrowed.config, narrowed.houses
    first = rows[0]
    train_houses, val_houses = houses.train, houses.val
    if first.trains_on_val:
        train_houses, val_houses = houses.train + houses.val, ()
    run_config = Train(
        model=first.model,
        out=config.out,
        data=config.data,
        traces=config.traces if first.uses_traces else (),
        train=train_houses + extra_training_houses(first, config.data),
        val=val_houses,
        test=houses.test,
        appliances=appliances,
        seeds=preset.seeds,
        epochs=first.epochs if config.epochs is None else config.epochs,
        settings=narrowed.settings_of(first),
        variants={row.label: row.hparams for row in rows if row.is_variant},
        labels=preset.labels,
        edges=preset.edges,
        ukdale_mains=preset.ukdale_mains,
        members_at_once=config.members_at_once,
    )
    return Job(rows, run_config)


def _what_a_job_fixes(row: Row) -> tuple[object, ...]:
    return row.model, row.settings, row.epochs, row.also_train, row.uses_traces, row.adapts


def jobs_of(narrowed: Narrowed) -> list[Job]:
    """The table's jobs, in the order of its rows."""
    preset = narrowed.preset
    appliance_groups = [preset.appliances]
    if preset.network_per_appliance:
        appliance_groups = [(appliance,) for appliance in preset.appliances]
    jobs = []
    for _, group in groupby(preset.rows, key=_what_a_job_fixes):
        rows = tuple(group)
        jobs += [_job(narrowed, rows, appliances) for appliances in appliance_groups]
    return jobs


def digest(content: Any) -> str:
    """A short hash of JSON content, for a folder's name. Changing it would keep tables from finding their runs."""
    text = json.dumps(content, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:DIGEST_LENGTH]


def run_folder(planned: Plan) -> Path:
    """A run's folder is named by all that decides its results, so that every table which needs the run finds it."""
    words = [planned.config.model_name]
    appliances = planned.task.scaling.appliances
    if len(appliances) == 1:
        words.append(appliances[0])
    words.append(digest(planned.identity().to_json()))
    return planned.config.out / "runs" / "-".join(words)


def plan_jobs(jobs: Sequence[Job]) -> list[Plan]:
    """Plan every job before any trains, so that a mistake shows at once. The plans wait without their samples."""
    return earlier.as_begun([plan(job.config).without_samples() for job in jobs], run_folder)
