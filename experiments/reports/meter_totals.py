"""A home's totals: as numbers, as a table with no more digits than are meant, and with the notes that explain them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from experiments.homes.blocks import ALWAYS_ON
from experiments.homes.usage import Usage
from experiments.inference.ranges import COVERAGE
from experiments.reports.sheet import UNDEFINED, Sheet

# An appliance is not found if it uses less than this, or if it never runs and has less than this share of the total.
MIN_KWH_PER_DAY = 0.005
MIN_IDLE_SHARE = 0.005

_MAX_DECIMALS = 2
# A range spans at least this many steps of its last digit.
_MIN_STEPS_IN_RANGE = 5
# An estimate that lacks a range must not look surer than one that has it. A range of this share gives it two digits.
_ASSUMED_WIDTH_SHARE = 0.5
_LABELS = {ALWAYS_ON: "always_on (base load)", "residual": "residual (all else)", "aggregate": "total"}
_UNPROVEN = "unproven"


def totals(usage: Usage, price: float | None) -> pd.DataFrame:
    """A row for each part and for the aggregate, unrounded and named in the column `appliance`.

    The other columns are `kwh`, its range from `kwh_low` to `kwh_high`, `share`, `activations`, `only_simulated` and
    `not_found`, and `cost` if the price of a kWh is given. A number that a row lacks is NaN.
    """
    rows = usage.kwh[[*usage.parts, "aggregate"]].to_frame("kwh").join(usage.ranges())
    rows["share"] = rows["kwh"] / usage.kwh["aggregate"]
    rows["activations"] = usage.activations()["appliance"].value_counts().reindex(usage.appliances, fill_value=0)
    rows["only_simulated"] = rows.index.isin(usage.only_simulated)

    is_tiny = rows["kwh"] < MIN_KWH_PER_DAY * usage.covered_days
    is_idle = (rows["activations"] == 0) & (rows["share"] < MIN_IDLE_SHARE)
    rows["not_found"] = rows.index.isin(usage.appliances) & (is_tiny | is_idle)
    if price is not None:
        rows["cost"] = rows["kwh"] * price
    return rows.rename_axis("appliance").reset_index()


def not_found(totals: pd.DataFrame) -> list[str]:
    """The appliances that used next to nothing. Tables and charts leave them out."""
    return totals.loc[totals["not_found"], "appliance"].tolist()


def moved_to_residual(by_part: pd.DataFrame, appliances: Sequence[str]) -> pd.DataFrame:
    """A frame that has a column for each part, with these appliances' columns added to the residual and dropped."""
    residual = by_part[["residual", *appliances]].sum(axis=1)
    return by_part.assign(residual=residual).drop(columns=list(appliances))


def _decimals_of_step(step: float) -> int:
    """The decimals of the highest power of ten that is at most this step. Tens have -1."""
    if step <= 0:
        return _MAX_DECIMALS
    return min(-math.floor(math.log10(step)), _MAX_DECIMALS)


def _rounded(value: float, decimals: int) -> str:
    return f"{round(value, decimals):,.{max(decimals, 0)}f}"


def amount_text(amount: float, range_width: float) -> str:
    """An amount to as many digits as its range supports, and to at least one. With no range, the width is NaN."""
    if np.isnan(range_width):
        return _rounded(amount, _MAX_DECIMALS)
    step = min(range_width / _MIN_STEPS_IN_RANGE, amount)
    return _rounded(amount, _decimals_of_step(step))


def range_text(low: float, high: float) -> str:
    """A range such as "12 to 18", with no more digits than its width supports."""
    if np.isnan(low):
        return UNDEFINED
    decimals = _decimals_of_step((high - low) / _MIN_STEPS_IN_RANGE)
    return f"{_rounded(low, decimals)} to {_rounded(high, decimals)}"


def _share_text(share: float, is_rough: bool) -> str:
    if not is_rough:
        return f"{share:.1%}"
    return "<1%" if 0 < share < 0.01 else f"{share:.0%}"


def _cells(row: Any, has_ranges: bool, price: float | None) -> dict[str, str]:
    """The text of one row of the totals, by its heading."""
    label = _LABELS.get(row.Index, row.Index)
    width_kwh = row.kwh_high - row.kwh_low
    is_rough = row.only_simulated or (has_ranges and row.Index != "aggregate")
    if is_rough and np.isnan(width_kwh):
        width_kwh = _ASSUMED_WIDTH_SHARE * row.kwh
    cells = {"Appliance": f"{label} ({_UNPROVEN})" if row.only_simulated else label}
    cells["Energy (kWh)"] = amount_text(row.kwh, width_kwh)
    if has_ranges:
        cells["Range (kWh)"] = range_text(row.kwh_low, row.kwh_high)
    cells["Share"] = _share_text(row.share, is_rough=has_ranges)
    cells["Activations"] = UNDEFINED if np.isnan(row.activations) else f"{row.activations:,.0f}"
    if price is not None:
        cells["Cost"] = amount_text(row.kwh * price, width_kwh * price)
    return cells


def sheet(totals: pd.DataFrame, price: float | None) -> Sheet:
    """The table of the totals. The appliances that were not found count with the residual, so that it adds up."""
    rows = totals.set_index("appliance")
    amounts = moved_to_residual(rows[["kwh", "share"]].T, not_found(totals)).T
    shown = rows.loc[amounts.index].assign(kwh=amounts["kwh"], share=amounts["share"])
    has_ranges = shown["kwh_low"].notna().any()
    title = "Estimated use" if price is None else f"Estimated use, at {price:g} a kWh"
    return Sheet(title, pd.DataFrame([_cells(row, has_ranges, price) for row in shown.itertuples()]))


def notes(totals: pd.DataFrame) -> list[str]:
    """What a reader needs in order to understand the `sheet`."""
    shown = totals[~totals["not_found"]]
    unproven = shown.loc[shown["only_simulated"], "appliance"].tolist()
    sentences = []
    if missing := not_found(totals):
        sentences.append(f"Not found: {', '.join(missing)}.")
    if shown["kwh_low"].notna().any():
        sentences.append(
            f"The ranges were set to hold {10 * COVERAGE:g} in 10 of the true totals in a few homes that the model "
            "never saw. Over a few days, or with causal weights, they hold fewer."
        )
    if unproven:
        sentences.append(
            f"Taught and scored by simulation alone, so {_UNPROVEN} and with no range: {', '.join(unproven)}."
        )
    return sentences
