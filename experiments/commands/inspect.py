"""`nilm inspect`."""

import numpy as np
import pandas as pd

from data_pipeline import cache, selection
from data_pipeline.activations import ActivationFinder
from data_pipeline.appliances import DEFAULT_THRESHOLD_W, THRESHOLDS_W
from data_pipeline.hold import MAX_SILENCE_S
from data_pipeline.labels import label
from data_pipeline.recording import DAY_MS, Recording
from data_pipeline.sources import data_notes, find_houses
from experiments.config import Inspect
from experiments.progress import Progress, silent
from experiments.reports.page import Page
from experiments.reports.sheet import Sheet


def _kwh(watts: np.ndarray, period_s: float) -> float:
    return float(np.nansum(watts, dtype=np.float64)) * period_s / 3.6e6


def _overview(recording: Recording, dated: bool) -> dict[str, str]:
    row = {"House": recording.house, "Days with data": selection.available(recording) if dated else "undated"}
    row |= {"Period (s)": f"{recording.period_s:g}", "Days covered": f"{recording.days:.1f}"}
    if not len(recording):
        return row
    _, first_ms, end_ms = selection.span(recording)
    row["Gaps"] = str(len(recording.segments) - 1)
    if dated:
        row["Days in gaps"] = f"{max((end_ms - first_ms) / DAY_MS - recording.days, 0):.1f}"
    return row | {"Energy (kWh)": f"{_kwh(recording.aggregate_w, recording.period_s):,.1f}"}


def _appliances(recording: Recording) -> list[tuple]:
    thresholds_w = {name: THRESHOLDS_W.get(name, DEFAULT_THRESHOLD_W) for name in recording.appliances}
    on, rows = label(recording, thresholds_w, "cleaned").on, []
    for name in recording.metered():
        column = recording.appliances.index(name)
        watts = recording.appliance_w[:, column]
        known = ~np.isnan(watts)
        kwh = _kwh(watts, recording.period_s)
        share = kwh / _kwh(recording.aggregate_w[known], recording.period_s)
        finder = ActivationFinder(name, thresholds_w[name], recording.period_s)
        finder.add(recording.time_ms, watts)
        rows.append((recording.house, name, kwh, share, len(finder.activations()), on[known, column].mean()))
    return rows


def inspect(config: Inspect, progress: Progress = silent) -> Page:
    """Describe the data. `data` has a row per house and appliance."""
    houses = find_houses([config.path], reading=config.reading, ukdale_mains=config.ukdale_mains)
    overviews, rows, notes, layouts_read = [], [], [], []
    with progress("Reading", len(config.houses or houses)) as advance:
        for spec in config.houses or [house.name for house in houses]:
            house, extent = selection.find_house(houses, spec)
            recording = selection.select(houses, spec, None) if extent else cache.load(house)
            overviews.append(_overview(recording, house.dated))
            rows += _appliances(recording)
            notes += data_notes(houses, [recording])
            if recording.understood:
                facts = pd.DataFrame(recording.understood, columns=["What", "As understood"])
                layouts_read.append(Sheet(f"The readings of {recording.house}", facts, 2))
            advance(1)
    data = pd.DataFrame(rows, columns=["house", "appliance", "kwh", "share", "activations", "on_share"])
    forms = {
        "house": "",
        "appliance": "",
        "kwh": ",.2f",
        "share": ".1%",
        "activations": ",",
        "on_share": ".1%",
    }
    cells = pd.DataFrame({name: [format(value, form) for value in data[name]] for name, form in forms.items()})
    cells.columns = pd.Index(["House", "Appliance", "Energy (kWh)", "Share of energy", "Activations", "Time ON"])
    notes.append(
        f"A gap is an invalid reading, or a silence of {MAX_SILENCE_S} s or more. Days with data are UTC days."
    )
    sheets = [*layouts_read, Sheet("Houses", pd.DataFrame(overviews), 2)]
    if rows:
        sheets.append(Sheet("Appliances", cells, 2))
        notes.append(
            "Activations are counted as in `nilm disaggregate`. Time ON follows the labels of GRU+BERT's Table 2."
        )
    else:
        notes.append("No appliance is metered. `nilm disaggregate` estimates them from the home's readings.")
    return Page(str(config.path), list(dict.fromkeys(notes)), sheets, data=data)
