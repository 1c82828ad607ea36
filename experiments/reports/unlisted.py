"""Recognises the tables and figures of releases before 0.3.0, which kept no list of the files that they wrote.

Each such file was written together with an HTML report that shows the same tables and figures. A file is taken for ours
if it agrees with that report.
"""

import base64
import html
import re
from pathlib import Path

import pandas as pd

from experiments.reports.sheet import Sheet, latex_page, markdown_page

# A report rounds its numbers, so a CSV file cannot be compared with it. It is known by its header.
_CSV_HEADERS = (
    b"model,seed,appliance,metric,value,house\n",  # nilm crossval
    b"appliance,model,source,metric,value,deviation\n",  # nilm table
    b"appliance,model,source,metric,value,deviation,labels\n",  # nilm table, with a second sheet
    b"model,seed,region,measure,target,term,other,value\n",  # nilm gradients, through a run
    b"target_sum_w,residual_w,region,term,loss,d_target_sum,d_residual\n",  # nilm gradients, over the plane
)
# A PNG from matplotlib opens with its size in pixels and the name of the software.
_PNG_OPENING_BYTES = 60
_PDF_CREATOR = b"/Creator (Matplotlib"


def _texts_of(tag: str, markup: str) -> list[str]:
    """The text inside each element with this tag."""
    escaped_texts = re.findall(rf"<{tag}(?: [^>]*)?>(.*?)</{tag}>", markup, re.DOTALL)
    return [html.unescape(text) for text in escaped_texts]


def _sheets_of(markup: str) -> list[Sheet]:
    """The tables of a report, read back from its HTML."""
    titles = _texts_of("h2", markup)
    _before_first_table, *tables = markup.split("<table>")
    sheets = []
    for title, table_and_rest in zip(titles, tables, strict=False):
        table, _, _rest = table_and_rest.partition("</table>")
        _before_first_row, header, *rows = table.split("<tr>")
        cells = pd.DataFrame([_texts_of("td", row) for row in rows], columns=_texts_of("th", header))
        sheets.append(Sheet(title, cells, labels=header.count('class="label"')))
    return sheets


def _shows_figure(markup: str, png: Path) -> bool:
    """Whether the report embeds an image that opens as this file does."""
    if not png.is_file():
        return False
    opening = base64.b64encode(png.read_bytes()[:_PNG_OPENING_BYTES]).decode()
    return f"base64,{opening}" in markup


def belongs_to(path: Path, report: Path) -> bool:
    """Whether this table or figure was written together with the report."""
    markup = report.read_text(encoding="utf-8", errors="replace")
    notes = _texts_of("li", markup)
    content = path.read_bytes()
    match path.suffix:
        case ".csv":
            return content.startswith(_CSV_HEADERS)
        case ".md":
            return content == markdown_page(_sheets_of(markup), notes).encode()
        case ".tex":
            return content == latex_page(_sheets_of(markup), notes).encode()
        case ".png":
            return _shows_figure(markup, path)
        case ".pdf":
            return _PDF_CREATOR in content and _shows_figure(markup, path.with_suffix(".png"))
    return False
