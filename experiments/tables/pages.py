"""A table's runs beside its published numbers."""

from collections.abc import Iterator
from dataclasses import replace
from importlib.resources import files

import pandas as pd

from data_pipeline.labels import rule
from data_pipeline.notes import Note, NoteKind, kinds_of
from experiments.evaluation.comparison import join
from experiments.evaluation.metrics import JOINT, MEAN
from experiments.inference.model import member_label
from experiments.presets import PRESETS
from experiments.presets.spec import Preset
from experiments.reports import figures, run_page
from experiments.reports.page import Page, Picture
from experiments.reports.sheet import metric_sheet, summarise, with_cells
from experiments.storage.predictions import ALWAYS_OFF, Predictions
from experiments.storage.run_folder import Run
from experiments.tables.narrowing import Job, Narrowed
from experiments.tasks import task_named

OURS = "ours"
PICTURES = ("bars", "feasibility", "curves", "traces")
Done = list[tuple[Job, Run]]


def published(name: str) -> pd.DataFrame:
    """Long rows. The source is `paper`, or `paper, quoted` for numbers that the paper took from others."""
    with (files("experiments.presets") / "published" / f"{PRESETS[name].published or name}.csv").open("rb") as file:
        wide = pd.read_csv(file, dtype=str)
    long = wide.melt(["model", "source", "appliance"], var_name="metric", value_name="cell").dropna()
    numbers = long["cell"].str.partition(" ± ")
    long = long.assign(value=numbers[0].str.replace(",", "").astype(float), deviation=pd.to_numeric(numbers[2]))
    return long.assign(appliance=long["appliance"].mask(long["metric"].isin(run_page.JOINT_METRICS), JOINT))


def departure_notes(preset: Preset, departures: list[str]) -> list[str]:
    if not departures:
        return []
    text = f"Departs from the {'benchmark' if preset.own else 'paper'}: {'; '.join(departures)}."
    return [Note(text, *kinds_of(*departures))]


def _published_rows(narrowed: Narrowed) -> pd.DataFrame:
    """A published mean stands beside per-appliance rows only where it is over the same appliances."""
    rows, preset = published(narrowed.config.name), narrowed.preset
    models = [row.label for row in preset.rows] + ([] if narrowed.config.models else list(preset.quoted_only))
    covered = set(rows["appliance"]) - {MEAN, JOINT}
    with_mean = not preset.by_appliance or covered == set(preset.appliances)
    return rows[rows["model"].isin(models) & rows["appliance"].isin([*preset.appliances, JOINT, *[MEAN] * with_mean])]


def page(narrowed: Narrowed, scores: pd.DataFrame, notes: list[str], departures: list[str]) -> Page:
    preset = narrowed.preset
    rebuilt = [row.label for row in preset.rows if task_named(row.model).reconstructed]
    ours = with_cells(summarise(scores, ["model", "appliance"]))
    ours["source"] = [f"{OURS}, reconstructed" if model in rebuilt else OURS for model in ours["model"]]
    both = pd.concat([ours, *([] if preset.own else [_published_rows(narrowed)])], ignore_index=True)
    both = both[both["metric"].isin(preset.metrics)]
    places = [*(row.label for row in preset.rows), *both["model"].unique()]
    places = [*(name for name in places if name != ALWAYS_OFF), ALWAYS_OFF]
    both = both.sort_values("model", key=lambda names: names.map(places.index), kind="stable")
    if preset.by_appliance:
        groups = [*preset.appliances, *[MEAN] * (len(preset.appliances) > 1)]
        shown = pd.concat([both[both["appliance"] == name] for name in groups])
    else:
        shown = both[both["appliance"].isin([MEAN, JOINT])]
    index = [*["appliance"] * preset.by_appliance, "model", *["source"] * (not preset.own)]
    seeds = [f"± is the deviation over {len(preset.seeds)} seeds."] * (len(preset.seeds) > 1)
    return Page(
        preset.title,
        [*departure_notes(preset, narrowed.departures + departures), *notes, *preset.notes, *seeds],
        [metric_sheet(preset.title, shown, index, list(preset.metrics))],
        data=both[["appliance", "model", "source", "metric", "value", "deviation"]].reset_index(drop=True),
    )


def _names(job: Job) -> dict[str, str]:
    """From a run's names for its models to the table's."""
    return {member_label(row.model, "" if row.numbers is None else row.label): row.label for row in job.rows}


def _run_scores(job: Job, run: Run) -> pd.DataFrame:
    scores = run.metrics
    if len(job.config.appliances) == 1:
        (appliance,), house = job.config.appliances, run.metadata.splits["train"][0].house
        errors = scores[(scores["metric"] == "mae") & (scores["appliance"] == appliance)]
        share = errors.assign(metric="mae_share", value=errors["value"] / rule(house, appliance).limit_w)
        effort = run.history.groupby(["model", "seed"]).agg(epochs=("epoch", "max"), minutes=("seconds", "sum"))
        effort = effort.assign(minutes=effort["minutes"] / 60).melt(var_name="metric", ignore_index=False)
        scores = pd.concat([scores, share, effort.reset_index().assign(appliance=appliance)])
    return scores.assign(model=scores["model"].replace(_names(job)))


def _scores(narrowed: Narrowed, done: Done) -> pd.DataFrame:
    scores = pd.concat([_run_scores(job, run) for job, run in done])
    scores = scores.drop_duplicates(["model", "seed", "appliance", "metric"])
    if not narrowed.preset.separately:
        return scores
    each = scores[~scores["appliance"].isin([MEAN, JOINT])]
    means = each.groupby(["model", "seed", "metric"], sort=False)["value"].mean().reset_index()
    return pd.concat([each, means.assign(appliance=MEAN)])


def _traced(done: Done, appliance: str) -> Predictions:
    """The last three rows that predict an appliance, which are the paper's own models."""
    named = []
    for job, run in [(job, run) for job, run in done if appliance in job.config.appliances][-3:]:
        names, predictions = _names(job), run.predictions
        watts = {(names[model], seed): values for (model, seed), values in predictions.watts.items()}
        named.append(("", replace(predictions, watts=watts)))
    shared = join(named)
    return replace(shared, watts={key: watts for key, watts in shared.watts.items() if key[0] in shared.models[-3:]})


def _pictures(narrowed: Narrowed, done: Done, data: pd.DataFrame) -> Iterator[Picture]:
    preset, is_ours = narrowed.preset, data["source"].str.startswith(OURS)
    ours, theirs = data[is_ours], data[~is_ours]
    each = ours[~ours["appliance"].isin([JOINT, *[MEAN] * (len(preset.appliances) == 1)])]
    if drawn := [metric for metric in ("mae", "f1") if metric in preset.metrics]:
        caption = "Scores per appliance. Whiskers are deviations over seeds."
        yield Picture("bars", caption, figures.bars(each, drawn, theirs))
    if "over_ratio" in preset.metrics:
        caption = "Joint error against physical feasibility. Lower left is better."
        yield Picture("feasibility", caption, figures.feasibility(ours, theirs))
    histories: dict[str, pd.DataFrame] = {}
    for job, run in done:
        history, which = run.history, f"\n{job.config.appliances[0]}" * preset.separately
        named = run_page.histories(history.assign(model=history["model"].replace(_names(job))))
        histories |= {title + which: rows for title, rows in named.items()}
    yield Picture("curves", run_page.CURVES, figures.curves(histories))
    traced = {name: _traced(done, name) for name in preset.appliances}
    yield Picture("traces", run_page.TRACES, figures.traces({k: v for k, v in traced.items() if k in v.metered}))


def results_page(narrowed: Narrowed, done: Done) -> Page:
    days = {
        role: sum(part.days for part in done[0][1].metadata.splits[role])
        if narrowed.preset.own
        else max(sum(part.days for part in run.metadata.splits[role]) for _, run in done)
        for role in ("train", "val", "test")
    }
    paper_days = narrowed.preset.split.train_days if narrowed.preset.split else 0
    excerpt: list[str] = []
    if days["train"] < 0.6 * paper_days:
        text = f"an excerpt of {days['train']:,.1f} training days, in place of about {paper_days:,g}"
        excerpt.append(Note(text, NoteKind.EXCERPT))
    amounts = "Days of data: " + ", ".join(f"{role} {count:.1f}" for role, count in days.items() if count) + "."
    # The table states its budget and its reconstructions once, for all of its runs.
    every = dict.fromkeys(note for _, run in done for note in run.notes)
    notes = [note for note in every if not kinds_of(note) & {NoteKind.REDUCED_BUDGET, NoteKind.RECONSTRUCTION}]
    cut = [job.rows[0].label for job, run in done if NoteKind.REDUCED_BUDGET in kinds_of(*run.notes)]
    which = "" if len(cut) == len(done) else f" for {', '.join(dict.fromkeys(x.partition(',')[0] for x in cut))}"
    reduced: list[str] = [Note(f"a reduced budget{which}", NoteKind.REDUCED_BUDGET)] if cut else []
    table = page(narrowed, _scores(narrowed, done), [amounts, *notes], reduced + excerpt)
    return replace(table, pictures=list(_pictures(narrowed, done, table.data)))


def with_sheet_beside(table: Page, narrowed: Narrowed, done: Done) -> Page:
    """Adds the runs as another table scores them, beside that table's published rows."""
    name, ours = narrowed.preset.beside, narrowed.preset
    other = PRESETS[name]
    preset = replace(
        other,
        title=f"By the labels and metrics of {other.title}",
        rows=ours.rows,
        appliances=ours.appliances,
        separately=False,
        quoted_only=(*(row.label for row in other.rows), *other.quoted_only),
    )
    there = replace(narrowed, preset=preset, config=replace(narrowed.config, name=name, models=()))
    scored = page(there, _scores(there, done), [], [])
    data = pd.concat(
        [table.data.assign(labels=ours.labels), scored.data.assign(labels=other.labels)], ignore_index=True
    )
    return replace(table, sheets=table.sheets + scored.sheets, notes=[*table.notes, *other.notes], data=data)
