"""The numbers that the papers published, from the files in `experiments/presets/published`."""

from importlib.resources import files

import pandas as pd

from experiments.evaluation.metrics import JOINT, MEAN
from experiments.presets import PRESETS
from experiments.reports.run_page import JOINT_METRICS
from experiments.tables.narrowing import Narrowed


def published(table_name: str) -> pd.DataFrame:
    """A table's published numbers, one to a row: `model, source, appliance, metric, cell, value, deviation`.

    `cell` is the number as the paper prints it. `source` is `paper`, or `paper, quoted` for a number that the paper
    took from others.
    """
    file_name = PRESETS[table_name].published_file or table_name
    with (files("experiments.presets") / "published" / f"{file_name}.csv").open("rb") as file:
        wide = pd.read_csv(file, dtype=str)
    rows = wide.melt(["model", "source", "appliance"], var_name="metric", value_name="cell").dropna()
    parts = rows["cell"].str.partition(" ± ").set_axis(["value", "separator", "deviation"], axis="columns")
    return rows.assign(
        value=parts["value"].str.replace(",", "").astype(float),
        deviation=pd.to_numeric(parts["deviation"]),
        appliance=rows["appliance"].mask(rows["metric"].isin(JOINT_METRICS), JOINT),
    )


def published_beside(narrowed: Narrowed) -> pd.DataFrame:
    """The published numbers for the models and appliances that the narrowed table shows."""
    preset = narrowed.preset
    rows = published(narrowed.config.name)

    models = [row.label for row in preset.rows]
    if not narrowed.config.models:
        models += preset.quoted_only

    # Beside each appliance's rows, a published mean is shown only if it is over the same appliances.
    appliances = [*preset.appliances, JOINT]
    published_appliances = set(rows["appliance"]) - {MEAN, JOINT}
    if not preset.by_appliance or published_appliances == set(preset.appliances):
        appliances.append(MEAN)
    return rows[rows["model"].isin(models) & rows["appliance"].isin(appliances)]
