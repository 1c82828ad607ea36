"""A sheet is a table whose cells are text that is ready to show. It can be written as Markdown or LaTeX."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

UNDEFINED = "–"
"""What a cell shows where there is no number."""

# These characters mean something in Markdown. An underscore does so only at the start or the end of a word.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|&~$]|(?<!\w)_|_(?!\w)")
_LATEX_SPELLINGS = {
    "&": r"\&",
    "%": r"\%",
    "$": r"\$",
    "#": r"\#",
    "_": r"\_",
    "{": r"\{",
    "}": r"\}",
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "±": r"$\pm$",
    "λ": r"$\lambda$",
    "α": r"$\alpha$",
    "β": r"$\beta$",
    "–": "--",
}


def _one_line(text: str) -> str:
    return " ".join(text.split())


def markdown_text(text: str) -> str:
    """The text on one line, escaped so that Markdown shows it as it is."""
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", _one_line(text))


def latex_text(text: str) -> str:
    """The text on one line, escaped so that LaTeX shows it as it is."""
    return "".join(_LATEX_SPELLINGS.get(character, character) for character in _one_line(text))


def _markdown_row(cells: list[str]) -> str:
    return "| " + " | ".join(map(markdown_text, cells)) + " |\n"


def _latex_row(cells: list[str]) -> str:
    return " & ".join(map(latex_text, cells)) + r" \\"


@dataclass(frozen=True)
class Sheet:
    """A table of text with a title."""

    title: str
    cells: pd.DataFrame
    labels: int = 1
    """The number of columns on the left that name a row. The others hold numbers, and are aligned to the right."""

    @property
    def header(self) -> list[str]:
        """The columns' headings."""
        return [str(name) for name in self.cells.columns]

    @property
    def rows(self) -> list[list[str]]:
        """The cells, row by row. A missing one is `UNDEFINED`."""
        return self.cells.fillna(UNDEFINED).astype(str).to_numpy().tolist()

    def _alignments(self, left: str, right: str) -> list[str]:
        return [left if column < self.labels else right for column in range(len(self.header))]

    def markdown(self) -> str:
        """The table in Markdown, without its title."""
        rule = self._alignments(left="---", right="---:")
        return "".join(_markdown_row(row) for row in [self.header, rule, *self.rows])

    def latex(self, notes: list[str]) -> str:
        """The table in LaTeX, with its title as the caption and these notes below. It needs the booktabs package."""
        alignments = "".join(self._alignments(left="l", right="r"))
        lines = [
            r"\begin{table*}",
            r"\centering\footnotesize",
            r"\caption{" + latex_text(self.title) + "}",
            r"\begin{tabular}{" + alignments + "}",
            r"\toprule",
            _latex_row(self.header),
            r"\midrule",
            *map(_latex_row, self.rows),
            r"\bottomrule",
            r"\end{tabular}",
            r"\par\smallskip\raggedright " + latex_text(" ".join(notes)),
            r"\end{table*}",
        ]
        return "\n".join(lines) + "\n"


def markdown_page(sheets: list[Sheet], notes: list[str]) -> str:
    """The sheets in Markdown, each under its title, followed by a list of the notes."""
    sections = [f"## {markdown_text(sheet.title)}\n\n{sheet.markdown()}" for sheet in sheets]
    note_list = "".join(f"- {markdown_text(note)}\n" for note in notes)
    return "\n".join([*sections, note_list])


def latex_page(sheets: list[Sheet], notes: list[str]) -> str:
    """The sheets in LaTeX. A table may float to another page, so each has all the notes below it."""
    return "\n".join(sheet.latex(notes) for sheet in sheets)


def pivot_cells(rows: pd.DataFrame, index: list[str], across: str) -> pd.DataFrame:
    """Turns rows that each hold a `cell` into a grid with the columns `index` and one for each value of `across`.

    Unlike in `DataFrame.pivot`, the grid's rows and columns keep the order in which they first appear.
    """
    sorted_grid = rows.pivot(index=index, columns=across, values="cell").reset_index()
    row_order = rows[index].drop_duplicates()
    column_order = [*index, *rows[across].unique()]
    return row_order.merge(sorted_grid)[column_order]


class MetricFormat(NamedTuple):
    """How a metric is shown in a table or on an axis."""

    heading: str
    decimals: int


METRIC_FORMATS = {
    "mae": MetricFormat("MAE (W)", decimals=2),
    "rmse": MetricFormat("RMSE (W)", decimals=1),
    "sae": MetricFormat("SAE", decimals=3),
    "f1": MetricFormat("F1", decimals=3),
    "accuracy": MetricFormat("Accuracy", decimals=3),
    "mre": MetricFormat("MRE", decimals=3),
    "target_sum_mae": MetricFormat("Target-sum MAE (W)", decimals=2),
    "over_ratio": MetricFormat("Over-ratio (%)", decimals=3),
    "violation_wh": MetricFormat("Violation energy (Wh)", decimals=2),
    "mae_share": MetricFormat("MAE (share of limit)", decimals=3),
    "epochs": MetricFormat("Epochs", decimals=0),
    "minutes": MetricFormat("Training (min)", decimals=1),
    "parameters": MetricFormat("Parameters", decimals=0),
    "mflops": MetricFormat("MFLOPs", decimals=2),
    "training_mb": MetricFormat("Training memory (MB)", decimals=1),
    "inference_mb": MetricFormat("Memory (MB)", decimals=1),
    "latency_ms": MetricFormat("Latency (ms)", decimals=3),
}


def heading(metric: str) -> str:
    """The metric's name for a reader, with its unit."""
    return METRIC_FORMATS[metric].heading


def _number_text(metric: str, value: float, sign: str = "") -> str:
    if pd.isna(value):
        return UNDEFINED
    decimals = METRIC_FORMATS[metric].decimals
    return f"{value:{sign},.{decimals}f}"


def summarise(scores: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """A row for each metric and each value of `keys`, with the seeds' mean `value` and their sample `deviation`."""
    over_seeds = scores.groupby([*keys, "metric"], sort=False)["value"]
    return over_seeds.agg(value="mean", deviation="std").reset_index()


def with_cells(summary: pd.DataFrame) -> pd.DataFrame:
    """The rows of `summarise`, with a `cell` such as "12.10 ± 0.40". A single seed has no deviation to show."""
    cells = []
    for metric, value, deviation in zip(summary["metric"], summary["value"], summary["deviation"], strict=True):
        cell = _number_text(metric, value)
        if pd.notna(value) and pd.notna(deviation):
            cell += f" ± {_number_text(metric, deviation)}"
        cells.append(cell)
    return summary.assign(cell=cells)


def interval_cells(
    rows: pd.DataFrame, value: str = "value", low: str = "low", high: str = "high", sign: str = ""
) -> pd.DataFrame:
    """The rows with a `cell` such as "12.10 [11.30, 13.00]", or with the value alone where there is no interval.

    `value`, `low` and `high` name the columns to show. With `sign="+"`, positive numbers show their sign too.
    """
    cells = []
    for metric, estimate, lower, upper in zip(rows["metric"], rows[value], rows[low], rows[high], strict=True):
        cell = _number_text(metric, estimate, sign)
        if pd.notna(lower):
            cell += f" [{_number_text(metric, lower, sign)}, {_number_text(metric, upper, sign)}]"
        cells.append(cell)
    return rows.assign(cell=cells)


def metric_sheet(title: str, rows: pd.DataFrame, index: list[str], metrics: list[str]) -> Sheet:
    """A sheet with a column for each of these metrics, from rows that each have a `metric` and a `cell`.

    The columns `index`, such as the appliance and the model, name the sheet's rows.
    """
    shown_rows = rows[rows["metric"].isin(metrics)]
    cells = pivot_cells(shown_rows, index, across="metric").reindex(columns=[*index, *metrics])
    headings = [name.capitalize() for name in index] + [heading(metric) for metric in metrics]
    return Sheet(title, cells.set_axis(headings, axis=1), labels=len(index))
