"""A table of text, ready to show, and its Markdown and LaTeX."""

import re
from dataclasses import dataclass

import pandas as pd

UNDEFINED = "–"

# Each metric's heading, and its decimals.
METRICS = {
    "mae": ("MAE (W)", 2),
    "rmse": ("RMSE (W)", 1),
    "sae": ("SAE", 3),
    "f1": ("F1", 3),
    "accuracy": ("Accuracy", 3),
    "mre": ("MRE", 3),
    "target_sum_mae": ("Target-sum MAE (W)", 2),
    "over_ratio": ("Over-ratio (%)", 3),
    "violation_wh": ("Violation energy (Wh)", 2),
    "mae_share": ("MAE (share of limit)", 3),
    "epochs": ("Epochs", 0),
    "minutes": ("Training (min)", 1),
    "parameters": ("Parameters", 0),
    "mflops": ("MFLOPs", 2),
    "training_mb": ("Training memory (MB)", 1),
    "inference_mb": ("Memory (MB)", 1),
    "latency_ms": ("Latency (ms)", 3),
}
_LATEX = {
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
} | {character: "\\" + character for character in "&%$#_{}"}


def heading(metric: str) -> str:
    return METRICS[metric][0]


def number(metric: str, value: float, deviation: float = float("nan"), sign: str = "") -> str:
    if pd.isna(value):
        return UNDEFINED
    form = f",.{METRICS[metric][1]}f"
    return f"{value:{sign}{form}}" + ("" if pd.isna(deviation) else f" ± {deviation:{form}}")


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(text.split()))


def latex_text(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in " ".join(text.split()))


@dataclass(frozen=True)
class Sheet:
    """The first `labels` columns name a row, and the rest are numbers."""

    title: str
    cells: pd.DataFrame
    labels: int = 1

    @property
    def header(self) -> list[str]:
        return [str(name) for name in self.cells.columns]

    @property
    def rows(self) -> list[list[str]]:
        return self.cells.fillna(UNDEFINED).astype(str).to_numpy().tolist()

    def markdown(self) -> str:
        rule = ["---" if column < self.labels else "---:" for column in range(len(self.header))]
        header, *rows = ([markdown_text(cell) for cell in row] for row in [self.header, *self.rows])
        return "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *rows])

    def latex(self, notes: list[str]) -> str:
        """Needs the booktabs package."""
        header, *rows = (" & ".join(map(latex_text, row)) + r" \\" for row in [self.header, *self.rows])
        lines = [
            r"\begin{table*}",
            r"\centering\footnotesize",
            rf"\caption{{{latex_text(self.title)}}}",
            rf"\begin{{tabular}}{{{'l' * self.labels}{'r' * (len(self.header) - self.labels)}}}",
            *[r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"],
            rf"\par\smallskip\raggedright {latex_text(' '.join(notes))}",
            r"\end{table*}",
        ]
        return "\n".join(lines) + "\n"


def markdown_page(sheets: list[Sheet], notes: list[str]) -> str:
    tables = [f"## {markdown_text(sheet.title)}\n\n{sheet.markdown()}" for sheet in sheets]
    return "\n".join([*tables, "".join(f"- {markdown_text(note)}\n" for note in notes)])


def spread(rows: pd.DataFrame, index: list[str], across: str) -> pd.DataFrame:
    """Long rows with a `cell` column to a grid, keeping the order in which things first appear."""
    grid = rows.pivot(index=index, columns=across, values="cell").reset_index()
    return rows[index].drop_duplicates().merge(grid)[[*index, *rows[across].unique()]]


def metric_sheet(title: str, rows: pd.DataFrame, index: list[str], metrics: list[str]) -> Sheet:
    """One column per metric, from long rows with `metric` and `cell`."""
    grid = spread(rows[rows["metric"].isin(metrics)], index, "metric").reindex(columns=[*index, *metrics])
    return Sheet(title, grid.set_axis([*map(str.capitalize, index), *map(heading, metrics)], axis=1), len(index))


def summarise(scores: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """The mean and sample deviation over seeds."""
    grouped = scores.groupby([*keys, "metric"], sort=False)["value"]
    return grouped.agg(value="mean", deviation="std").reset_index()


def with_cells(summary: pd.DataFrame) -> pd.DataFrame:
    return summary.assign(cell=list(map(number, summary["metric"], summary["value"], summary["deviation"])))


def interval_cells(
    rows: pd.DataFrame, value: str = "value", low: str = "low", high: str = "high", sign: str = ""
) -> pd.DataFrame:
    def cell(metric: str, *three: float) -> str:
        middle, lower, upper = (number(metric, each, sign=sign) for each in three)
        return middle if lower == UNDEFINED else f"{middle} [{lower}, {upper}]"

    return rows.assign(cell=list(map(cell, rows["metric"], rows[value], rows[low], rows[high])))
