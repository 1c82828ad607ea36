"""What a verb has to show: notes, tables and figures, as one self-contained HTML file or as loose files."""

import base64
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2
import pandas as pd

from experiments.reports import caveats, ownership
from experiments.reports.sheet import Sheet, markdown_page
from experiments.storage.table_files import csv_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DPI = 150
_FIGURE_SUFFIXES = ("png", "pdf")
_MAX_STEM_BYTES = 120


def render(template: str, **values: object) -> str:
    templates = jinja2.Environment(loader=jinja2.PackageLoader("experiments", "reports"), autoescape=True)
    return templates.get_template(template).render(values)


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    figure: "Figure"

    def image(self, suffix: str) -> bytes:
        from matplotlib import rc_context

        image = io.BytesIO()
        # Publishers ask for TrueType fonts in place of matplotlib's default, Type 3.
        with rc_context({"pdf.fonttype": 42}):
            self.figure.savefig(image, format=suffix, dpi=_DPI)
        return image.getvalue()

    def data_url(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.image("png")).decode()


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
        return markdown_page(self.sheets, self.notes)

    def save(self, folder: str | Path, stem: str) -> None:
        """`stem` as .csv, .md, .tex and .html, and each figure as .png and .pdf. No file of the user's is replaced."""
        texts = {
            "csv": csv_text(self.data),
            "md": self.markdown(),
            "tex": "\n".join(sheet.latex(self.notes) for sheet in self.sheets),
            "html": self.html(),
        }
        contents = {f"{stem}.{suffix}": text.encode(errors="backslashreplace") for suffix, text in texts.items()}
        for picture in self.pictures:
            for suffix in _FIGURE_SUFFIXES:
                contents[f"{_figure_stem(stem, picture.name)}.{suffix}"] = picture.image(suffix)
        ownership.write_files(Path(folder), stem, contents)


def _figure_stem(stem: str, picture: str) -> str:
    name = re.sub(r"[^\w=]+", "-", f"{stem}-{picture}").strip("-")
    return name.encode()[:_MAX_STEM_BYTES].decode(errors="ignore")


def check_out(folder: Path, stem: str, pictures: Iterable[str] = ()) -> None:
    """Refuse, before any long work, a folder in which a page with these pictures could not be saved."""
    ownership.check_folder(folder)
    names = [f"{stem}.{suffix}" for suffix in ("csv", "md", "tex", "html")]
    names += [f"{_figure_stem(stem, picture)}.{suffix}" for picture in pictures for suffix in _FIGURE_SUFFIXES]
    ownership.check_replaceable([folder / name for name in names], stem)
