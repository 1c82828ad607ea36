"""Releases before format 3 kept no list of the files that they wrote. Their HTML report vouches for the others."""

import base64
import html
import re
from pathlib import Path

import pandas as pd

from experiments.reports.sheet import Sheet, markdown_page

# The headers of `crossval`, `table` with and without a second sheet, and the two kinds of `gradients`.
_CSV_HEADERS = (
    b"model,seed,appliance,metric,value,house\n",
    b"appliance,model,source,metric,value,deviation\n",
    b"appliance,model,source,metric,value,deviation,labels\n",
    b"model,seed,region,measure,target,term,other,value\n",
    b"target_sum_w,residual_w,region,term,loss,d_target_sum,d_residual\n",
)
# A PNG from matplotlib opens with its size in pixels and the name of the software.
_PNG_OPENING_BYTES = 60


def _texts(tag: str, markup: str) -> list[str]:
    return [html.unescape(text) for text in re.findall(rf"<{tag}(?: [^>]*)?>(.*?)</{tag}>", markup, re.DOTALL)]


def _sheets(markup: str) -> list[Sheet]:
    sheets = []
    for title, table in zip(_texts("h2", markup), markup.split("<table>")[1:], strict=False):
        header, *rows = table.partition("</table>")[0].split("<tr>")[1:]
        cells = pd.DataFrame([_texts("td", row) for row in rows], columns=_texts("th", header))
        sheets.append(Sheet(title, cells, labels=header.count('class="label"')))
    return sheets


def _shows_figure(markup: str, png: Path) -> bool:
    if not png.is_file():
        return False
    return f"base64,{base64.b64encode(png.read_bytes()[:_PNG_OPENING_BYTES]).decode()}" in markup


def belongs_to(path: Path, report: Path) -> bool:
    """Whether this table or figure was written together with the report."""
    markup = report.read_text(encoding="utf-8", errors="replace")
    content, notes = path.read_bytes(), _texts("li", markup)
    match path.suffix:
        case ".csv":
            return content.startswith(_CSV_HEADERS)
        case ".md":
            return content == markdown_page(_sheets(markup), notes).encode()
        case ".tex":
            return content == "\n".join(sheet.latex(notes) for sheet in _sheets(markup)).encode()
        case ".png":
            return _shows_figure(markup, path)
        case ".pdf":
            return b"/Creator (Matplotlib" in content and _shows_figure(markup, path.with_suffix(".png"))
    return False
