"""What a home used: the totals, and the page with its days, trace and activations."""

import base64
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from data_pipeline.recording import runs
from experiments.reports.page import Page, render
from experiments.reports.sheet import UNDEFINED, Sheet

if TYPE_CHECKING:
    from experiments.homes.meter import Meter
    from experiments.homes.usage import Usage

MAX_LISTED = 5000
_GREY = "#b8b8b8"
# Clocks change on a quarter of an hour.
_QUARTER_MS = 900_000


def _duration(seconds: float) -> str:
    unit, size = ("days", 86_400) if seconds >= 2 * 86_400 else ("h", 3600) if seconds >= 3600 else ("min", 60)
    return f"{seconds / size:,.1f} {unit}"


def _coverage(meter: "Meter", usage: "Usage") -> dict[str, str]:
    recording = meter.recording
    first, end = usage.local(recording.time_ms[[0, -1]] + [0, round(recording.period_s * 1000)])
    span_s, covered_s = (end - first).total_seconds(), meter.measured.sum() * recording.period_s
    gaps = len(recording.segments) - 1 + len(runs(~meter.measured))
    return {
        "Span": f"{first:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M} {meter.zone_name}",
        "Gaps": f"{gaps:,}, {_duration(span_s - covered_s)} in all" if gaps else "none",
        "Totals cover": f"{_duration(covered_s)}, {np.floor(1000 * covered_s / span_s) / 10:g}% of the span",
    }


def summary(name: str, meter: "Meter", usage: "Usage", price: float | None) -> Page:
    """`data` has a row for each appliance, the residual and the aggregate."""
    kwh = usage.kwh[[*usage.names, "aggregate"]]
    counts = usage.activations()["appliance"].value_counts().reindex(usage.names[:-1], fill_value=0)
    data = pd.DataFrame({"kwh": kwh, "share": kwh / kwh["aggregate"], "activations": counts}, kwh.index)
    data = data.assign(**({} if price is None else {"cost": kwh * price})).rename_axis("appliance").reset_index()
    forms = {"kwh": ("Energy (kWh)", ",.2f"), "share": ("Share", ".1%"), "activations": ("Activations", ",.0f")}
    forms |= {} if price is None else {"cost": (f"Cost at {price:g} a kWh", ",.2f")}
    cells = {
        title: [UNDEFINED if np.isnan(value) else format(value, form) for value in data[column]]
        for column, (title, form) in forms.items()
    }
    labels = data["appliance"].replace({"residual": "residual (all else)", "aggregate": "total"})
    facts = pd.DataFrame((meter.understood | _coverage(meter, usage)).items(), columns=["What", "As understood"])
    sheets = [Sheet("The readings", facts, 2), Sheet("Estimated use", pd.DataFrame({"Appliance": labels} | cells))]
    return Page(name, meter.notes, sheets, data=data)


def _packed(values: np.ndarray, kind: str) -> str:
    return base64.b64encode(values.astype(kind).tobytes()).decode()


def _offsets(usage: "Usage", time_ms: np.ndarray) -> list[list[int]]:
    """Each offset from UTC that these times have, after the time at which it starts. Both are in milliseconds."""
    quarters_ms = np.unique(time_ms // _QUARTER_MS) * _QUARTER_MS
    offsets_ms = usage.local(quarters_ms).tz_localize(None).as_unit("ms").asi8 - quarters_ms
    changes = np.flatnonzero(np.diff(offsets_ms, prepend=offsets_ms[0] - 1))
    return np.c_[quarters_ms[changes], offsets_ms[changes]].tolist()


def html(page: Page, meter: "Meter", usage: "Usage", price: float | None) -> str:
    from experiments.reports.style import colour

    days, trace, activations = usage.days(), usage.trace(), usage.activations()
    listed = activations.tail(MAX_LISTED)
    data = {
        "names": usage.names,
        "colours": [*map(colour, range(len(usage.names) - 1)), _GREY],
        "zone": meter.zone_name,
        "offsets": _offsets(usage, trace.index.to_numpy()),
        "price": price,
        "days": [[str(day), *row] for day, *row in days[["hours", *usage.names]].round(3).itertuples()],
        "stepMs": usage.trace_ms,
        "times": _packed(trace.index.to_numpy(), "<f8"),
        "watts": [_packed(trace[name].round().clip(0, 65_535).to_numpy(), "<u2") for name in usage.names],
        "activations": listed.round(4)[["appliance", "start_ms", "end_ms", "kwh"]].to_numpy().tolist(),
    }
    cut = [f"Only the last {MAX_LISTED:,} activations are listed."] * (len(listed) < len(activations))
    shown = replace(page, title=f"Estimated use: {page.title}", notes=page.notes + cut, sheets=page.sheets[::-1])
    return render("meter.html", page=shown, data=data, step_s=f"{usage.trace_ms / 1000:g}")
