"""What a home used: a page of totals, and the HTML report that adds its days, its trace and its activations."""

import base64
from dataclasses import replace

import numpy as np
import pandas as pd

from data_pipeline.conversions import DAY_S, HOUR_S
from data_pipeline.recording import runs
from experiments.homes.blocks import ALWAYS_ON
from experiments.homes.meter import Meter
from experiments.homes.usage import Usage
from experiments.reports import meter_totals
from experiments.reports.page import Page, render
from experiments.reports.sheet import Sheet

MAX_LISTED_ACTIVATIONS = 5000
# These are Okabe and Ito's seven hues and five darker ones, one for each of a model's appliances in turn.
_APPLIANCE_COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#5D2E8C", "#F0E442"),
    *("#8B1A1A", "#A6D854", "#004D40", "#000000"),
)
_GREYS = {ALWAYS_ON: "#707070", "residual": "#c8c8c8"}
_MINUTE_S = 60
# The report's script reads the trace as little-endian arrays of these types.
_TRACE_TIME_TYPE = "<f8"
_TRACE_WATTS_TYPE = "<u2"


def _duration_text(seconds: float) -> str:
    if seconds >= 2 * DAY_S:
        return f"{seconds / DAY_S:,.1f} days"
    if seconds >= HOUR_S:
        return f"{seconds / HOUR_S:,.1f} h"
    return f"{seconds / _MINUTE_S:,.1f} min"


def _coverage(meter: Meter, usage: Usage) -> dict[str, str]:
    """The time that the readings span, and how much of it they cover, as rows for the page."""
    recording = meter.recording
    end_ms = recording.time_ms[-1] + round(recording.period_s * 1000)
    start, end = usage.local_times(np.array([recording.time_ms[0], end_ms]))
    span_s = (end - start).total_seconds()
    covered_s = meter.measured.sum() * recording.period_s
    # The share is rounded down to a tenth of a per cent, so that 100% means that nothing is missing.
    covered_percent = np.floor(1000 * covered_s / span_s) / 10

    long_gaps = len(recording.segments) - 1
    filled_gaps = len(runs(~meter.measured))
    gaps = long_gaps + filled_gaps
    return {
        "Span": f"{start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M} {meter.zone_name}",
        "Gaps": f"{gaps:,}, {_duration_text(span_s - covered_s)} in all" if gaps else "none",
        "Totals cover": f"{_duration_text(covered_s)}, {covered_percent:g}% of the span",
    }


def summary(title: str, meter: Meter, usage: Usage, price: float | None) -> Page:
    """A page that says how the readings were understood, and what each appliance used.

    Its `data` is the table of `meter_totals.totals`.
    """
    understood = meter.understood | _coverage(meter, usage)
    understood_cells = pd.DataFrame(understood.items(), columns=["What", "As understood"])
    totals = meter_totals.totals(usage, price)
    sheets = [Sheet("The readings", understood_cells, labels=2), meter_totals.sheet(totals, price)]
    return Page(title, [*meter.notes, *meter_totals.notes(totals)], sheets, data=totals)


def _base64(values: np.ndarray, dtype: str) -> str:
    return base64.b64encode(values.astype(dtype).tobytes()).decode()


def _colour(meter: Meter, part: str) -> str:
    """An appliance's colour follows from its place in the model, so it is the same whichever others are shown."""
    if part in _GREYS:
        return _GREYS[part]
    place = meter.model.task.scaling.appliances.index(part)
    return _APPLIANCE_COLOURS[place % len(_APPLIANCE_COLOURS)]


def _script_data(
    meter: Meter, usage: Usage, not_found: list[str], activations: pd.DataFrame, price: float | None
) -> dict[str, object]:
    """Everything that the report's script, meter.js, draws."""
    appliances = [name for name in usage.appliances if name not in not_found]
    # The parts are stacked from the bottom up, so the base load comes first.
    base_load = [ALWAYS_ON] if ALWAYS_ON in usage.parts else []
    parts = [*base_load, *appliances, "residual"]
    days = meter_totals.moved_to_residual(usage.days(), not_found)[["hours", *parts]].round(3)
    trace = meter_totals.moved_to_residual(usage.trace(), not_found)
    trace_ms = trace.index.to_numpy()
    trace_w = trace.round().clip(0, np.iinfo(_TRACE_WATTS_TYPE).max)
    activations = activations.round(4)[["appliance", "start_ms", "end_ms", "kwh"]]
    return {
        "names": parts,
        "appliances": appliances,
        "colours": [_colour(meter, part) for part in parts],
        "zone": meter.zone_name,
        "offsets": usage.utc_offsets(trace_ms).tolist(),
        "price": price,
        "days": [[str(date), *values] for date, *values in days.itertuples()],
        "stepMs": usage.trace_step_ms,
        "times": _base64(trace_ms, _TRACE_TIME_TYPE),
        "watts": [_base64(trace_w[name].to_numpy(), _TRACE_WATTS_TYPE) for name in parts],
        "activations": activations.to_numpy().tolist(),
    }


def html(page: Page, meter: Meter, usage: Usage, price: float | None) -> str:
    """The home's report as one HTML file. `page` is its `summary`, and `usage` must be detailed."""
    notes = list(page.notes)
    not_found = meter_totals.not_found(page.data)
    activations = usage.activations()
    activations = activations[~activations["appliance"].isin(not_found)]
    if len(activations) > MAX_LISTED_ACTIVATIONS:
        activations = activations.tail(MAX_LISTED_ACTIVATIONS)
        notes.append(f"Only the last {MAX_LISTED_ACTIVATIONS:,} activations are listed.")

    # A terminal shows the totals last, where the eye rests. A web page shows them first.
    totals_first = page.sheets[::-1]
    report = replace(page, title=f"Estimated use: {page.title}", notes=notes, sheets=totals_first)
    data = _script_data(meter, usage, not_found, activations, price)
    return render("meter.html", page=report, data=data, step_s=f"{usage.trace_step_ms / 1000:g}")
