"""What a home used: a page of totals, and the HTML report that adds its days, its trace and its activations."""

import base64
from dataclasses import replace

import numpy as np
import pandas as pd

from data_pipeline.conversions import DAY_S, HOUR_S
from data_pipeline.recording import runs
from experiments.homes.meter import Meter
from experiments.homes.usage import Usage
from experiments.reports.page import Page, render
from experiments.reports.sheet import UNDEFINED, Sheet

MAX_LISTED_ACTIVATIONS = 5000
_RESIDUAL_COLOUR = "#b8b8b8"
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


def _totals(usage: Usage, price: float | None) -> pd.DataFrame:
    kwh = usage.kwh[[*usage.parts, "aggregate"]]
    activation_counts = usage.activations()["appliance"].value_counts().reindex(usage.appliances, fill_value=0)
    totals = pd.DataFrame({"kwh": kwh, "share": kwh / kwh["aggregate"], "activations": activation_counts}, kwh.index)
    if price is not None:
        totals["cost"] = kwh * price
    return totals.rename_axis("appliance").reset_index()


def _formatted(values: pd.Series, format_spec: str) -> list[str]:
    return [UNDEFINED if np.isnan(value) else format(value, format_spec) for value in values]


def _totals_sheet(totals: pd.DataFrame, price: float | None) -> Sheet:
    cells = {
        "Appliance": totals["appliance"].replace({"residual": "residual (all else)", "aggregate": "total"}),
        "Energy (kWh)": _formatted(totals["kwh"], ",.2f"),
        "Share": _formatted(totals["share"], ".1%"),
        "Activations": _formatted(totals["activations"], ",.0f"),
    }
    if price is not None:
        cells[f"Cost at {price:g} a kWh"] = _formatted(totals["cost"], ",.2f")
    return Sheet("Estimated use", pd.DataFrame(cells))


def summary(title: str, meter: Meter, usage: Usage, price: float | None) -> Page:
    """A page that says how the readings were understood, and what each appliance used.

    Its `data` has a row for each appliance, the residual and the aggregate. The columns are `kwh`, `share` and
    `activations`, and `cost` if the price of a kWh is given.
    """
    understood = meter.understood | _coverage(meter, usage)
    understood_cells = pd.DataFrame(understood.items(), columns=["What", "As understood"])
    totals = _totals(usage, price)
    sheets = [Sheet("The readings", understood_cells, labels=2), _totals_sheet(totals, price)]
    return Page(title, meter.notes, sheets, data=totals)


def _base64(values: np.ndarray, dtype: str) -> str:
    return base64.b64encode(values.astype(dtype).tobytes()).decode()


def _script_data(meter: Meter, usage: Usage, activations: pd.DataFrame, price: float | None) -> dict[str, object]:
    """Everything that the report's script, meter.js, draws."""
    # This imports matplotlib, which is slow to load and which a command without a report does not need.
    from experiments.reports.style import colour

    appliance_colours = [colour(index) for index in range(len(usage.appliances))]
    days = usage.days()[["hours", *usage.parts]].round(3)
    trace = usage.trace()
    trace_ms = trace.index.to_numpy()
    trace_w = trace.round().clip(0, np.iinfo(_TRACE_WATTS_TYPE).max)
    activations = activations.round(4)[["appliance", "start_ms", "end_ms", "kwh"]]
    return {
        "names": usage.parts,
        "colours": [*appliance_colours, _RESIDUAL_COLOUR],
        "zone": meter.zone_name,
        "offsets": usage.utc_offsets(trace_ms).tolist(),
        "price": price,
        "days": [[str(date), *values] for date, *values in days.itertuples()],
        "stepMs": usage.trace_step_ms,
        "times": _base64(trace_ms, _TRACE_TIME_TYPE),
        "watts": [_base64(trace_w[name].to_numpy(), _TRACE_WATTS_TYPE) for name in usage.parts],
        "activations": activations.to_numpy().tolist(),
    }


def html(page: Page, meter: Meter, usage: Usage, price: float | None) -> str:
    """The home's report as one HTML file. `page` is its `summary`, and `usage` must be detailed."""
    notes = list(page.notes)
    activations = usage.activations()
    if len(activations) > MAX_LISTED_ACTIVATIONS:
        activations = activations.tail(MAX_LISTED_ACTIVATIONS)
        notes.append(f"Only the last {MAX_LISTED_ACTIVATIONS:,} activations are listed.")

    # A terminal shows the totals last, where the eye rests. A web page shows them first.
    totals_first = page.sheets[::-1]
    report = replace(page, title=f"Estimated use: {page.title}", notes=notes, sheets=totals_first)
    data = _script_data(meter, usage, activations, price)
    return render("meter.html", page=report, data=data, step_s=f"{usage.trace_step_ms / 1000:g}")
