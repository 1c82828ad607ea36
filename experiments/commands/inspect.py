"""`nilm inspect`: describe a data set or a meter's table, without any model."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from data_pipeline import cache, selection
from data_pipeline.activations import ActivationFinder
from data_pipeline.appliances import default_threshold_w
from data_pipeline.conversions import WATT_SECONDS_PER_KWH
from data_pipeline.hold import MAX_SILENCE_S
from data_pipeline.labels import label
from data_pipeline.notes import without_repeats
from data_pipeline.progress import Progress, silent
from data_pipeline.recording import DAY_MS, Recording
from data_pipeline.sources import data_notes, find_houses
from experiments.config import Inspect
from experiments.reports.page import Page
from experiments.reports.sheet import Sheet

_GAPS_NOTE = f"A gap is an invalid reading, or a silence of {MAX_SILENCE_S} s or more. Days with data are UTC days."
_APPLIANCES_NOTE = (
    "Activations are counted as in `nilm disaggregate`. Time ON follows the labels of GRU+BERT's Table 2."
)
_NO_APPLIANCES_NOTE = "No appliance is metered. `nilm disaggregate` estimates them from the home's readings."


class ApplianceUse(NamedTuple):
    """How much one appliance ran in one house, over the samples in which it was metered."""

    house: str
    appliance: str
    kwh: float
    share: float
    """Its share of the aggregate's energy, from 0 to 1."""
    activations: int
    on_share: float
    """The share of the samples in which it is ON, from 0 to 1."""


def inspect(config: Inspect, progress: Progress = silent) -> Page:
    """Describe each house and its appliances. The page's `data` has a row for each house and appliance."""
    houses = find_houses([config.path], reading=config.reading, ukdale_mains=config.ukdale_mains)
    specs = config.houses or [house.name for house in houses]
    sheets, house_rows, uses, notes = [], [], [], []
    with progress("Reading", len(specs)) as advance:
        for spec in specs:
            house, time_range = selection.find_house(houses, spec)
            # `select` refuses a house that has no valid samples, but here that is worth showing.
            recording = selection.select(houses, spec, period_s=None) if time_range else cache.load(house)
            house_rows.append(_house_row(recording, house.dated))
            uses += _appliance_uses(recording)
            notes += data_notes(houses, [recording])
            if recording.understood:
                cells = pd.DataFrame(recording.understood, columns=["What", "As understood"])
                sheets.append(Sheet(f"The readings of {recording.house}", cells, labels=2))
            advance(1)

    sheets.append(Sheet("Houses", pd.DataFrame(house_rows), labels=2))
    notes.append(_GAPS_NOTE)
    if uses:
        sheets.append(Sheet("Appliances", pd.DataFrame([_appliance_row(use) for use in uses]), labels=2))
        notes.append(_APPLIANCES_NOTE)
    else:
        notes.append(_NO_APPLIANCES_NOTE)
    data = pd.DataFrame(uses, columns=list(ApplianceUse._fields))
    return Page(str(config.path), without_repeats(notes), sheets, data=data)


def _kwh(watts: np.ndarray, period_s: float) -> float:
    return float(np.nansum(watts, dtype=np.float64)) * period_s / WATT_SECONDS_PER_KWH


def _house_row(recording: Recording, dated: bool) -> dict[str, str]:
    row = {
        "House": recording.house,
        "Days with data": selection.available(recording) if dated else "undated",
        "Period (s)": f"{recording.period_s:g}",
        "Days covered": f"{recording.days:.1f}",
    }
    if len(recording) == 0:
        return row
    row["Gaps"] = str(len(recording.segments) - 1)
    if dated:
        _, first_ms, end_ms = selection.span(recording)
        days_in_gaps = (end_ms - first_ms) / DAY_MS - recording.days
        row["Days in gaps"] = f"{max(days_in_gaps, 0):.1f}"
    row["Energy (kWh)"] = f"{_kwh(recording.aggregate_w, recording.period_s):,.1f}"
    return row


def _appliance_uses(recording: Recording) -> list[ApplianceUse]:
    thresholds_w = {name: default_threshold_w(name) for name in recording.appliances}
    is_on = label(recording, thresholds_w, "cleaned").on
    uses = []
    for name in recording.metered():
        column = recording.appliances.index(name)
        watts = recording.appliance_w[:, column]
        is_metered = ~np.isnan(watts)
        kwh = _kwh(watts, recording.period_s)
        finder = ActivationFinder(name, thresholds_w[name], recording.period_s)
        finder.add(recording.time_ms, watts)
        use = ApplianceUse(
            house=recording.house,
            appliance=name,
            kwh=kwh,
            share=kwh / _kwh(recording.aggregate_w[is_metered], recording.period_s),
            activations=len(finder.activations()),
            on_share=is_on[is_metered, column].mean(),
        )
        uses.append(use)
    return uses


def _appliance_row(use: ApplianceUse) -> dict[str, str]:
    return {
        "House": use.house,
        "Appliance": use.appliance,
        "Energy (kWh)": f"{use.kwh:,.2f}",
        "Share of energy": f"{use.share:.1%}",
        "Activations": f"{use.activations:,}",
        "Time ON": f"{use.on_share:.1%}",
    }
