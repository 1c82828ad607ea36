"""What a verb has to show: notes, tables and figures, as one self-contained HTML file or as loose files."""

import base64
import io
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2
import pandas as pd

from data_pipeline.errors import InputError
from data_pipeline.files import atomic, write_text
from experiments.reports import caveats
from experiments.reports.sheet import Sheet, markdown_text
from experiments.reports.text import write_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DPI = 150


def render(template: str, **values: object) -> str:
    templates = jinja2.Environment(loader=jinja2.PackageLoader("experiments", "reports"), autoescape=True)
    return templates.get_template(template).render(values)


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    figure: "Figure"

    def data_url(self) -> str:
        image = io.BytesIO()
        self.figure.savefig(image, format="png", dpi=_DPI)
        return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


@dataclass(frozen=True)
class Page:
    """`data` holds the numbers behind the tables, unrounded. `errors` names any inputs that were passed over."""

    title: str
    notes: list[str]
    sheets: list[Sheet]
    pictures: list[Picture] = field(default_factory=list)
    data: pd.DataFrame = field(default_factory=pd.DataFrame)
    errors: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        """A figure is often shown without its page, so it carries the page's caveats."""
        if found := caveats.among(self.notes):
            for picture in self.pictures:
                picture.figure.supxlabel(f"Ours: {', '.join(found)}", x=0.99, ha="right", size=7, color="#555555")

    def html(self) -> str:
        return render("page.html", page=self)

    def markdown(self) -> str:
        tables = [f"## {markdown_text(sheet.title)}\n\n{sheet.markdown()}" for sheet in self.sheets]
        return "\n".join([*tables, "".join(f"- {markdown_text(note)}\n" for note in self.notes)])

    def save(self, folder: Path, stem: str) -> None:
        """`stem` as .csv, .md, .tex and .html, and each figure as .png and .pdf."""
        from matplotlib import rc_context

        write_csv(folder / f"{stem}.csv", self.data)
        write_text(folder / f"{stem}.md", self.markdown())
        write_text(folder / f"{stem}.tex", "\n".join(sheet.latex(self.notes) for sheet in self.sheets))
        write_text(folder / f"{stem}.html", self.html())
        for picture in self.pictures:
            name = re.sub(r"[^\w=]+", "-", f"{stem}-{picture.name}").strip("-")[:120]
            for suffix in ("png", "pdf"):
                # Publishers ask for TrueType fonts in place of matplotlib's default, Type 3.
                with atomic(folder / f"{name}.{suffix}") as temporary, rc_context({"pdf.fonttype": 42}):
                    picture.figure.savefig(temporary, dpi=_DPI)


def check_out(folder: Path) -> None:
    """Loose results must not land among a run's own files."""
    if folder.is_file():
        raise InputError(f"--out {folder} is a file. Choose a folder.")
    if (folder / "config.json").exists():
        raise InputError(f"--out {folder} holds a run. Choose another folder, such as {folder / 'results'}.")


def check_html_out(path: Path, flag: str) -> None:
    if path.suffix.lower() != ".html" or path.is_dir():
        raise InputError(f"{flag} must be an .html file, not {path}.")
    if path.name == "report.html" and (path.parent / "config.json").exists():
        raise InputError(f"{path} is a run's own report. Choose another {flag}.")
    if not (path.exists() and path.stat().st_size):
        return
    with path.open("rb") as file:
        if b'name="generator" content="nilmjax"' not in file.read(1000):
            raise InputError(f"{flag} {path} holds something other than a report. Choose another name, or delete it.")
