"""Puts traced gradients on a page, as tables, figures and notes. docs/gradients.md explains the measures."""

import pandas as pd

from experiments.reports import gradient_figures, plane_figure
from experiments.reports.gradient_figures import ALL_WEIGHTS, pair_names, with_measure
from experiments.reports.page import Page, Picture
from experiments.reports.sheet import UNDEFINED, Sheet, pivot_cells

_SIGN_NOTE = "A positive gradient pushes that output down."
# The plane's gradients are rounded to this many decimals, so that an error of rounding does not show as a gradient.
_PLANE_DECIMALS = 6


def _signed(value: float) -> str:
    if pd.isna(value):
        return UNDEFINED
    if value == 0:
        return "0"
    return f"{value:+.3g}"


def _signed_range(values: pd.Series) -> str:
    """The lowest and the highest value, such as "-0.2 to +0.2", or one number if they look the same."""
    lowest = _signed(values.min())
    highest = _signed(values.max())
    return lowest if lowest == highest else f"{lowest} to {highest}"


def _percentages(values: pd.Series) -> pd.Series:
    return values.map("{:.1%}".format, na_action="ignore")


def _sheet(title: str, rows: pd.DataFrame, index: list[str], across: str) -> Sheet:
    """A table of the rows' `cell`, whose rows are named by the columns `index` and whose columns by `across`."""
    headings = {name: name.capitalize() for name in index}
    cells = pivot_cells(rows.rename(columns=headings), list(headings.values()), across)
    return Sheet(title, cells, labels=len(index))


def plane_page(field: pd.DataFrame, aggregate_w: float, true_w: float) -> Page:
    """The page for the plane of one sample's predictions. The arguments are those of `plane_figure.plane`."""
    named = field.rename(columns={"d_target_sum": "target sum", "d_residual": "residual"})
    gradients = named.melt(id_vars=["region", "term"], value_vars=["target sum", "residual"], var_name="output")
    by_region = gradients.round(_PLANE_DECIMALS).groupby(["output", "region", "term"], sort=False)
    ranges = by_region["value"].agg(cell=_signed_range).reset_index()
    sheet = _sheet("Each weighted term's gradient, per watt", ranges, ["output", "region"], across="term")

    caption = "Arrows point downhill, where training moves the prediction. A dot is a gradient of 0."
    picture = Picture("fields", caption, plane_figure.plane(field, aggregate_w, true_w))
    notes = [
        f"One sample: the aggregate is {aggregate_w:g} W, of which the targets use {true_w:g} W. AAW weight 1.",
        "The terms are in watts, as with loss_units=watts. Trace a run to see its own units.",
        _SIGN_NOTE,
    ]
    return Page("Gradients of RAPC-Net's loss over the plane of predictions", notes, [sheet], [picture], data=field)


def _means_over_seeds(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows averaged over the seeds and sorted by target. They gain the tables' columns `on` and `pair`."""
    keys = ["measure", "target", "region", "term", "other"]
    means = rows.groupby(keys, sort=False)["value"].mean().reset_index()
    means = means.sort_values("target", kind="stable")
    return means.assign(on=means["target"], pair=pair_names(means))


def _term_sheets(model: str, means: pd.DataFrame) -> list[Sheet]:
    """The tables of the regions' shares, and of each term's gradient."""
    shares = with_measure(means, "share")
    shares = shares.assign(model=model, cell=_percentages(shares["value"]))
    gradients = with_measure(means, "gradient")
    gradients = gradients.assign(cell=gradients["value"].map(_signed))
    norms = with_measure(means[means["target"] == ALL_WEIGHTS], "norm")
    norms = norms.assign(cell=norms["value"].map("{:.3g}".format))
    return [
        _sheet(f"{model}: share of samples in each region", shares, ["model"], across="region"),
        _sheet(f"{model}: mean gradient of a sample's loss on each output", gradients, ["on", "region"], across="term"),
        _sheet(f"{model}: gradient norm on all weights", norms, ["region"], across="term"),
    ]


def _pair_sheets(model: str, means: pd.DataFrame) -> list[Sheet]:
    """The tables that compare two terms. A pair is listed for a target only if both have a gradient on it."""
    index = ["on", "pair"]
    cosines = with_measure(means, "cosine")
    acting_pairs = cosines.dropna(subset="value")[index].drop_duplicates()
    cosines = cosines.merge(acting_pairs)
    opposed = with_measure(means, "opposed").merge(acting_pairs)

    sheets = []
    if not cosines.empty:
        title = f"{model}: cosine between terms"
        sheets.append(_sheet(title, cosines.assign(cell=cosines["value"].map(_signed)), index, across="region"))
    if not opposed.empty:
        title = f"{model}: share of samples in which two terms pull against each other"
        sheets.append(_sheet(title, opposed.assign(cell=_percentages(opposed["value"])), index, across="region"))
    return sheets


def _pictures(model: str, rows: pd.DataFrame) -> list[Picture]:
    outputs_caption = f"{model}: each term's gradient on the outputs. Whiskers are deviations over seeds."
    layers_caption = f"{model}: each term's gradient norm per layer. A norm of 0 is not drawn."
    pictures = [
        Picture(f"{model}-outputs", outputs_caption, gradient_figures.outputs(rows)),
        Picture(f"{model}-layers", layers_caption, gradient_figures.layers(rows)),
    ]
    # A loss of a single term has no cosines.
    if not with_measure(rows, "cosine").empty:
        cosines_caption = f"{model}: the cosine between each pair of terms."
        pictures.append(Picture(f"{model}-cosines", cosines_caption, gradient_figures.cosines(rows)))
    return pictures


def _no_gradient_notes(model: str, rows: pd.DataFrame) -> list[str]:
    largest_norms = with_measure(rows, "norm").groupby("term", sort=False)["value"].max()
    terms = largest_norms.index[largest_norms == 0]
    return [f"{model}: the {term} term has no gradient on any weight." for term in terms]


def time_pictures(record: pd.DataFrame | None) -> list[Picture]:
    """A figure for each model in a run's gradients.csv. `record` is None for a run that traced nothing."""
    if record is None:
        return []
    pictures = []
    for model, rows in record.groupby("model", sort=False):
        caption = f"{model}: the same batches after every epoch, with one row per seed. Epoch 0 is before training."
        pictures.append(Picture(f"{model}-time", caption, gradient_figures.over_time(rows)))
    return pictures


def run_page(rows: pd.DataFrame, record: pd.DataFrame | None, notes: list[str]) -> Page:
    """The page for the gradients at a run's best weights, which `rows` holds. `record` is as in `time_pictures`."""
    notes = [*notes, f"Means over seeds. {_SIGN_NOTE} A dash has nothing to measure."]
    sheets, pictures = [], []
    for model, model_rows in rows.groupby("model", sort=False):
        means = _means_over_seeds(model_rows)
        sheets += _term_sheets(model, means)
        sheets += _pair_sheets(model, means)
        pictures += _pictures(model, model_rows)
        notes += _no_gradient_notes(model, model_rows)
    pictures += time_pictures(record)
    return Page("Gradients of each loss term, by region", notes, sheets, pictures, data=rows)
