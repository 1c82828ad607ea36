"""The scores of a table's runs, gathered into one frame of `model, seed, appliance, metric, value`."""

from collections.abc import Sequence

import pandas as pd

from data_pipeline.labels import rule
from experiments.evaluation.metrics import JOINT, MEAN
from experiments.presets.spec import Preset
from experiments.storage.run_folder import Run
from experiments.tables.jobs import Finished, Job


def _mae_share(run: Run, scores: pd.DataFrame, appliance: str) -> pd.DataFrame:
    """The MAE as a share of the appliance's power limit, which is the unit of GRU+BERT's Table 3."""
    first_training_house = run.metadata.splits["train"][0].house
    limit_w = rule(first_training_house, appliance).limit_w
    mae = scores[(scores["metric"] == "mae") & (scores["appliance"] == appliance)]
    return mae.assign(metric="mae_share", value=mae["value"] / limit_w)


def _training_effort(run: Run, appliance: str) -> pd.DataFrame:
    """How many epochs and minutes each member trained for."""
    by_member = run.history.groupby(["model", "seed"])
    effort = pd.DataFrame({"epochs": by_member["epoch"].max(), "minutes": by_member["seconds"].sum() / 60})
    return effort.melt(var_name="metric", ignore_index=False).reset_index().assign(appliance=appliance)


def _run_scores(job: Job, run: Run) -> pd.DataFrame:
    scores = run.metrics
    if len(job.config.appliances) == 1:
        (appliance,) = job.config.appliances
        scores = pd.concat([scores, _mae_share(run, scores, appliance), _training_effort(run, appliance)])
    return scores.assign(model=scores["model"].replace(job.row_labels))


def gather_scores(preset: Preset, finished: Sequence[Finished]) -> pd.DataFrame:
    """Every run's scores, under the table's labels for its models."""
    scores = pd.concat([_run_scores(job, run) for job, run in finished])
    # Every run scores the always-off baseline, which the table shows once.
    scores = scores.drop_duplicates(["model", "seed", "appliance", "metric"])
    if not preset.network_per_appliance:
        return scores

    # Each run's mean is over its one appliance, so the table's mean is taken here.
    per_appliance = scores[~scores["appliance"].isin([MEAN, JOINT])]
    means = per_appliance.groupby(["model", "seed", "metric"], sort=False)["value"].mean().reset_index()
    return pd.concat([per_appliance, means.assign(appliance=MEAN)])
