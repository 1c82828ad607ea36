"""`nilm train`."""

from pathlib import Path

from experiments.config import Train
from experiments.engine.hosts import join_hosts
from experiments.progress import Progress, silent
from experiments.runs import earlier
from experiments.runs.plan import plan
from experiments.runs.training import run_plan
from experiments.storage.run_folder import Run


def train(config: Train, progress: Progress = silent) -> Run:
    """Train and score a model. A folder that holds this same run is resumed, or returned if it is finished."""
    if config.hosts:
        join_hosts(config.hosts)
    planned, out = plan(config), Path(config.out)
    kept = earlier.kept_settings(planned, lambda _: out)
    return run_plan(earlier.keeping(planned, kept), out, progress)
