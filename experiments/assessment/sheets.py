"""One set's assessment as tables of text, with the notes that explain them."""

import pandas as pd

from data_pipeline.appliances import SIMULATED_APPLIANCES
from experiments.assessment import robustness, simulated
from experiments.evaluation.metrics import MEAN
from experiments.reports.sheet import UNDEFINED, Sheet, pivot_cells

# Nine appliances side by side fit a terminal only under these headings.
_SHORT_NAMES = {
    "washing_machine": "washer",
    "tumble_dryer": "dryer",
    "car_charger": "car",
    "electric_shower": "shower",
    "heating_cooling": "heat/cool",
}
_MISS_MARK = "!"
_ANSWERS = {1: "yes", 0: "no"}

_NOTES = {
    "accuracy": "Accuracy is against raw labels. Its mean is over the metered ones among the papers' five appliances.",
    "energy": "True energy leaves out the plug's standby draw, which the model gives to the base load.",
    "robustness": (
        f"{_MISS_MARK} marks a change of over {robustness.TOLERATED_SHARE:.0%} and over "
        f"{robustness.TOLERATED_KWH_PER_DAY} kWh a day. {' and '.join(robustness.EXEMPT)} are exempt. "
        "The weights are not adapted in that test."
    ),
    "simulated": (
        f"The simulated homes are {len(simulated.EUROPEAN_HOMES)} European and {len(simulated.AMERICAN_HOMES)} "
        f"American ones, for {simulated.DAYS} days each. Training draws on the same simulator, so their scores "
        "say nothing about real homes."
    ),
}


def _text(values: pd.Series, spec: str) -> pd.Series:
    return values.map(lambda value: UNDEFINED if pd.isna(value) else format(value, spec))


def _by_metric(rows: pd.DataFrame, index: list[str]) -> pd.DataFrame:
    """A row for each appliance and each value of `index`, with a column for each metric."""
    return pivot_cells(rows.rename(columns={"value": "cell"}), [*index, "appliance"], across="metric")


def _across_appliances(title: str, cells: pd.DataFrame, index: list[str]) -> Sheet:
    """A sheet with a column for each appliance, from rows that each have a `cell`."""
    grid = pivot_cells(cells, index, across="appliance")
    appliances = [name for name in (*SIMULATED_APPLIANCES, MEAN) if name in grid]
    return Sheet(title, grid[index + appliances].rename(columns=_SHORT_NAMES), labels=len(index))


def _mae_and_f1(table: pd.DataFrame) -> pd.Series:
    return _text(table["mae"], ".1f") + " / " + _text(table["f1"], ".2f")


def _accuracy_sheet(title: str, rows: pd.DataFrame) -> Sheet:
    index = ["houses", "model"]
    table = _by_metric(rows, index)
    return _across_appliances(f"{title}: MAE (W) / F1", table.assign(cell=_mae_and_f1(table)), index)


def _energy_sheet(title: str, rows: pd.DataFrame) -> Sheet:
    index = ["houses", "model"]
    table = _by_metric(rows, index)
    stated_range = _text(table["low_kwh"], ",.1f") + " to " + _text(table["high_kwh"], ",.1f")
    columns = {
        "true": _text(table["true_kwh"], ",.1f"),
        "standby": _text(table["standby_kwh"], ",.1f"),
        "estimate": _text(table["kwh"], ",.1f"),
        "error (%)": _text(table["error_percent"], "+.0f"),
        "range": stated_range.where(table["low_kwh"].notna()),
        "inside": table["in_range"].map(_ANSWERS),
    }
    labels = [*index, "appliance"]
    return Sheet(f"{title}: energy (kWh)", table[labels].assign(**columns), labels=len(labels))


def _lacked_sheet(title: str, rows: pd.DataFrame) -> Sheet:
    cells = rows.assign(cell=_text(rows["value"], ".2f"))
    return _across_appliances(f"{title}: kWh a day for loads that these homes lack", cells, ["houses", "model"])


def _robustness_sheet(title: str, rows: pd.DataFrame) -> Sheet:
    index = ["houses", "load"]
    table = _by_metric(rows, index)
    marks = table["tolerated"].map({0: _MISS_MARK}).fillna("")
    changes = marks + _text(table["change_kwh_per_day"], "+.2f")
    cells = table.assign(cell=changes.mask(table["load"] == robustness.NO_LOAD, _text(table["kwh_per_day"], ".2f")))
    return _across_appliances(f"{title}: kWh a day, and its change under a foreign load", cells, index)


def _simulated_sheet(title: str, rows: pd.DataFrame) -> Sheet:
    table = _by_metric(rows, index=[])
    columns = {
        "MAE (W) / F1 where present": _mae_and_f1(table),
        "kWh a day where absent": _text(table["kwh_per_day"], ".2f"),
    }
    return Sheet(f"{title} in simulated homes", table[["appliance"]].assign(**columns))


_REAL_SHEETS = {
    "accuracy": _accuracy_sheet,
    "energy": _energy_sheet,
    "lacked": _lacked_sheet,
    "robustness": _robustness_sheet,
}


def sheets(name: str, which_houses: str, scores: pd.DataFrame) -> list[Sheet]:
    """A sheet for each test in the scores of the set of this name. `which_houses` describes the real homes."""
    rows_by_test = dict(list(scores.groupby("test")))
    real_sheets = []
    for test, make_sheet in _REAL_SHEETS.items():
        if test in rows_by_test:
            real_sheets.append(make_sheet(f"{name} in {which_houses}", rows_by_test[test]))
    return [*real_sheets, _simulated_sheet(name, rows_by_test["simulated"])]


def notes(scores: pd.DataFrame) -> list[str]:
    """How to read the sheets of these scores."""
    return [note for test, note in _NOTES.items() if (scores["test"] == test).any()]
