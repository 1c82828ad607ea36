"""A table's page: our scores beside the published ones, with notes on how they were obtained."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from data_pipeline.notes import Note, NoteKind, kinds_of
from experiments.evaluation.metrics import JOINT, MEAN
from experiments.presets import PRESETS
from experiments.presets.spec import Preset
from experiments.reports.page import Page
from experiments.reports.sheet import Sheet, metric_sheet, summarise, with_cells
from experiments.storage.predictions import ALWAYS_OFF
from experiments.storage.run_folder import Run
from experiments.tables.jobs import Finished
from experiments.tables.narrowing import Narrowed
from experiments.tables.pictures import draw_pictures
from experiments.tables.published import published_beside
from experiments.tables.scores import gather_scores
from experiments.tasks import task_named

OURS = "ours"
DATA_COLUMNS = ["appliance", "model", "source", "metric", "value", "deviation"]
# With less than this share of the preset's training days, the table says that it was trained on an excerpt.
EXCERPT_SHARE = 0.6


def departure_notes(preset: Preset, departures: Sequence[str]) -> list[str]:
    """One note that lists the departures, or no note if there are none."""
    if not departures:
        return []
    original = "paper" if preset.has_published_numbers else "benchmark"
    return [Note(f"Departs from the {original}: {'; '.join(departures)}.", *kinds_of(*departures))]


def _our_rows(preset: Preset, scores: pd.DataFrame) -> pd.DataFrame:
    """The mean and deviation over seeds, with a `source` that says whether the model is a reconstruction."""
    reconstructed = [row.label for row in preset.rows if task_named(row.model).reconstructed]
    rows = with_cells(summarise(scores, ["model", "appliance"]))
    rows["source"] = [f"{OURS}, reconstructed" if model in reconstructed else OURS for model in rows["model"]]
    return rows


def _in_table_order(preset: Preset, rows: pd.DataFrame) -> pd.DataFrame:
    """The preset's models first, then those that are only quoted, and the always-off baseline last."""
    order = [row.label for row in preset.rows]
    order += [model for model in rows["model"].unique() if model != ALWAYS_OFF]
    order.append(ALWAYS_OFF)
    return rows.sort_values("model", key=lambda models: models.map(order.index), kind="stable")


def _sheet(preset: Preset, rows: pd.DataFrame) -> Sheet:
    if preset.by_appliance:
        appliances = list(preset.appliances)
        if len(appliances) > 1:
            appliances.append(MEAN)
        shown = pd.concat([rows[rows["appliance"] == appliance] for appliance in appliances])
        index = ["appliance", "model"]
    else:
        shown = rows[rows["appliance"].isin([MEAN, JOINT])]
        index = ["model"]
    if preset.has_published_numbers:
        index.append("source")
    return metric_sheet(preset.title, shown, index, list(preset.metrics))


def scores_page(
    narrowed: Narrowed, scores: pd.DataFrame, notes: Sequence[str] = (), departures: Sequence[str] = ()
) -> Page:
    """The page for our scores, which has no figures. `departures` adds to those that the flags made."""
    preset = narrowed.preset
    rows = _our_rows(preset, scores)
    if preset.has_published_numbers:
        rows = pd.concat([rows, published_beside(narrowed)], ignore_index=True)
    rows = _in_table_order(preset, rows[rows["metric"].isin(preset.metrics)])

    all_notes = [*departure_notes(preset, [*narrowed.departures, *departures]), *notes, *preset.notes]
    if len(preset.seeds) > 1:
        all_notes.append(f"± is the deviation over {len(preset.seeds)} seeds.")
    return Page(preset.title, all_notes, [_sheet(preset, rows)], data=rows[DATA_COLUMNS].reset_index(drop=True))


def _days(run: Run, role: str) -> float:
    return sum(part.days for part in run.metadata.splits[role])


def _days_by_role(preset: Preset, finished: Sequence[Finished]) -> dict[str, float]:
    """The days of training, validation and test data."""
    runs = [run for _, run in finished]
    if not preset.has_published_numbers:
        # A benchmark's later rows may train on other data sets too, so only its first row is counted.
        runs = runs[:1]
    # A run for one appliance leaves out the houses that do not meter it, so the fullest run is counted.
    return {role: max(_days(run, role) for run in runs) for role in ("train", "val", "test")}


def _budget_departures(finished: Sequence[Finished]) -> list[str]:
    """A phrase that names the models which trained for less than their recipes ask, if any did."""
    reduced = [job for job, run in finished if NoteKind.REDUCED_BUDGET in kinds_of(*run.notes)]
    if not reduced:
        return []
    if len(reduced) == len(finished):
        return [Note("a reduced budget", NoteKind.REDUCED_BUDGET)]
    # A label such as "GRU+BERT, 60 epochs" names its model before the comma.
    models = dict.fromkeys(job.rows[0].label.partition(",")[0] for job in reduced)
    return [Note(f"a reduced budget for {', '.join(models)}", NoteKind.REDUCED_BUDGET)]


def _run_notes(finished: Sequence[Finished]) -> list[str]:
    """The runs' notes, each once, without those on budgets and reconstructions, which the table states itself."""
    notes = dict.fromkeys(note for _, run in finished for note in run.notes)
    stated_by_the_table = {NoteKind.REDUCED_BUDGET, NoteKind.RECONSTRUCTION}
    return [note for note in notes if stated_by_the_table.isdisjoint(kinds_of(note))]


def results_page(narrowed: Narrowed, finished: Sequence[Finished]) -> Page:
    """The page for a table's finished runs, with its figures."""
    preset = narrowed.preset
    days = _days_by_role(preset, finished)
    amounts = ", ".join(f"{role} {count:.1f}" for role, count in days.items() if count)
    notes = [f"Days of data: {amounts}.", *_run_notes(finished)]

    departures = _budget_departures(finished)
    full_days = preset.split.train_days if preset.split else 0
    if days["train"] < EXCERPT_SHARE * full_days:
        excerpt = f"an excerpt of {days['train']:,.1f} training days, in place of about {full_days:,g}"
        departures.append(Note(excerpt, NoteKind.EXCERPT))

    page = scores_page(narrowed, gather_scores(preset, finished), notes, departures)
    is_ours = page.data["source"].str.startswith(OURS)
    return replace(page, pictures=draw_pictures(preset, finished, page.data[is_ours], page.data[~is_ours]))


def with_scores_as_in(page: Page, narrowed: Narrowed, other_name: str, rescored: Sequence[Finished]) -> Page:
    """The page with a second sheet: its runs as another table scores them, beside that table's published numbers."""
    ours, other = narrowed.preset, PRESETS[other_name]
    others_models = tuple(row.label for row in other.rows)
    combined = replace(
        other,
        title=f"By the labels and metrics of {other.title}",
        rows=ours.rows,
        appliances=ours.appliances,
        network_per_appliance=False,
        quoted_only=others_models + other.quoted_only,
    )
    as_other = replace(narrowed, preset=combined, config=replace(narrowed.config, name=other_name, models=()))
    second = scores_page(as_other, gather_scores(combined, rescored))
    data = pd.concat([page.data.assign(labels=ours.labels), second.data.assign(labels=other.labels)], ignore_index=True)
    return replace(page, sheets=page.sheets + second.sheets, notes=[*page.notes, *other.notes], data=data)
