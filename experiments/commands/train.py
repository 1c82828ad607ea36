"""`nilm train`: train a model, score it, and write a run folder.

The work has two steps. `experiments.runs.plan` reads the data and checks every flag, and `experiments.runs.training`
carries that plan out. The train step itself, and its map over seeds, are in `experiments.engine`.
"""

from data_pipeline.progress import Progress, silent
from experiments.config import Train
from experiments.engine.hosts import join_hosts
from experiments.runs import earlier
from experiments.runs.plan import plan
from experiments.runs.training import run_plan
from experiments.storage.run_folder import Run


def train(config: Train, progress: Progress = silent) -> Run:
    """Train and score a model. A folder that holds this same run is resumed, or returned if it is finished."""
    if config.hosts:
        join_hosts(config.hosts)
    # If an earlier release began this run, it goes on under that release's defaults.
    (planned,) = earlier.as_begun([plan(config)], folder_of=lambda _: config.out)
    return run_plan(planned, config.out, progress)
