"""Traced gradients as tables and figures."""

import pandas as pd

from experiments.reports import gradient_figures
from experiments.reports.page import Page, Picture
from experiments.reports.sheet import UNDEFINED, Sheet, spread

_SIGN = "A positive gradient pushes that output down."


def _signed(value: float) -> str:
    return UNDEFINED if pd.isna(value) else f"{value:+.3g}" if value else "0"


def _sheet(title: str, rows: pd.DataFrame, index: list[str], across: str) -> Sheet:
    headings = {name: name.capitalize() for name in index}
    return Sheet(title, spread(rows.rename(columns=headings), list(headings.values()), across), len(index))


def plane_page(field: pd.DataFrame, aggregate_w: float, true_w: float) -> Page:
    slopes = field.rename(columns={"d_target_sum": "target sum", "d_residual": "residual"})
    long = slopes.melt(["region", "term"], ["target sum", "residual"], "output").round(6)
    cells = long.groupby(["output", "region", "term"], sort=False)["value"].agg(
        cell=lambda values: " to ".join(dict.fromkeys(map(_signed, (values.min(), values.max()))))
    )
    notes = [
        f"One sample: the aggregate is {aggregate_w:g} W, of which the targets use {true_w:g} W. AAW weight 1.",
        "The terms are in watts, as with loss_units=watts. Trace a run to see its own units.",
        _SIGN,
    ]
    caption = "Arrows point downhill, where training moves the prediction. A dot is a gradient of 0."
    return Page(
        "Gradients of RAPC-Net's loss over the plane of predictions",
        notes,
        [_sheet("Each weighted term's gradient, per watt", cells.reset_index(), ["output", "region"], "term")],
        [Picture("fields", caption, gradient_figures.plane(field, aggregate_w, true_w))],
        field,
    )


def _sheets(model: str, rows: pd.DataFrame) -> list[Sheet]:
    mean = rows.groupby(["measure", "target", "region", "term", "other"], sort=False)["value"].mean().reset_index()
    mean = mean.assign(cell=mean["value"].map(_signed), on=mean["target"], pair=mean["term"] + " – " + mean["other"])
    by = dict(iter(mean.sort_values("target", kind="stable").groupby("measure")))
    by["norm"] = by["norm"][by["norm"]["target"] == "weights"].assign(cell=lambda f: f["value"].map("{:.3g}".format))
    for measure in {"share", "opposed"} & set(by):
        by[measure]["cell"] = by[measure]["value"].map("{:.1%}".format, na_action="ignore")
    by["share"] = by["share"].assign(model=model)
    layouts = {
        "share": ("share of samples in each region", ["model"], "region"),
        "gradient": ("mean gradient of a sample's loss on each output", ["on", "region"], "term"),
        "norm": ("gradient norm on all weights", ["region"], "term"),
        "cosine": ("cosine between terms", ["on", "pair"], "region"),
        "opposed": ("share of samples in which two terms pull against each other", ["on", "pair"], "region"),
    }
    for measure in {"cosine", "opposed"} & set(by):
        acting = by["cosine"].dropna(subset="value")[["on", "pair"]].drop_duplicates()
        by[measure] = by[measure].merge(acting)
    return [
        _sheet(f"{model}: {title}", by[measure], index, across)
        for measure, (title, index, across) in layouts.items()
        if len(by.get(measure, ()))
    ]


def time_pictures(record: pd.DataFrame | None) -> list[Picture]:
    caption = "the same batches after every epoch, with one row per seed. Epoch 0 is before training."
    groups = [] if record is None else record.groupby("model", sort=False)
    return [Picture(f"{model}-time", f"{model}: {caption}", gradient_figures.over_time(rows)) for model, rows in groups]


def run_page(rows: pd.DataFrame, record: pd.DataFrame | None, notes: list[str]) -> Page:
    sheets, pictures, notes = [], [], [*notes, f"Means over seeds. {_SIGN} A dash has nothing to measure."]
    for model, own in rows.groupby("model", sort=False):
        sheets += _sheets(str(model), own)
        drawn = [
            (
                "outputs",
                "each term's gradient on the outputs. Whiskers are deviations over seeds.",
                gradient_figures.outputs,
            ),
            (
                "layers",
                "each term's gradient norm per layer. A norm of 0 is not drawn.",
                gradient_figures.layers,
            ),
            ("cosines", "the cosine between each pair of terms.", gradient_figures.cosines),
        ]
        drawn = drawn if (own["measure"] == "cosine").any() else drawn[:2]
        pictures += [Picture(f"{model}-{name}", f"{model}: {caption}", draw(own)) for name, caption, draw in drawn]
        largest = own[own["measure"] == "norm"].groupby("term", sort=False)["value"].max()
        notes += [f"{model}: the {term} term has no gradient on any weight." for term in largest.index[largest == 0]]
    return Page("Gradients of each loss term, by region", notes, sheets, pictures + time_pictures(record), rows)
