"""A page is what a command has to show: notes, tables and figures.

It can be one HTML file that needs no other, or a set of files for a paper.
"""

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
from experiments.reports.sheet import Sheet, latex_page, markdown_page
from experiments.storage.table_files import csv_text

# matplotlib is slow to load, so a command whose page has no figures never imports it.
if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DPI = 150
_TABLE_SUFFIXES = ("csv", "md", "tex", "html")
_FIGURE_SUFFIXES = ("png", "pdf")
# A figure is named after its model, and a sweep's names can be longer than a file's may be.
_MAX_STEM_BYTES = 120
# Publishers ask for TrueType fonts in a PDF, in place of matplotlib's default, Type 3.
_TRUETYPE_FONTS = 42
_CAVEAT_COLOUR = "#555555"


def render(template: str, **values: object) -> str:
    """Fills in one of this folder's HTML templates. All text is escaped, so that a user's text stays text."""
    templates = jinja2.Environment(loader=jinja2.PackageLoader("experiments", "reports"), autoescape=True)
    return templates.get_template(template).render(values)


@dataclass(frozen=True)
class Picture:
    """A figure with its caption. Its `name` goes into the names of its files."""

    name: str
    caption: str
    figure: "Figure"

    def image(self, suffix: str) -> bytes:
        """The figure as the contents of a file of this kind, such as "png" or "pdf"."""
        from matplotlib import rc_context

        image = io.BytesIO()
        with rc_context({"pdf.fonttype": _TRUETYPE_FONTS}):
            self.figure.savefig(image, format=suffix, dpi=_DPI)
        return image.getvalue()

    def data_url(self) -> str:
        """The figure as a URL that holds the whole PNG image, for an HTML file to embed."""
        return "data:image/png;base64," + base64.b64encode(self.image("png")).decode()


@dataclass(frozen=True)
class Page:
    """The result of a command, for people to read and for programs to use."""

    title: str
    notes: list[str]
    """What a reader must know about these results."""
    sheets: list[Sheet]
    """The tables, as text."""
    pictures: list[Picture] = field(default_factory=list)
    """The figures, with their captions."""
    data: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The numbers behind the tables, unrounded."""
    errors: list[str] = field(default_factory=list)
    """A message for each input that was skipped because it could not be used."""

    def __post_init__(self) -> None:
        """A figure is often shown without its page, so the page's caveats are written in its lower right corner."""
        labels = caveats.among(self.notes)
        if labels:
            text = f"Ours: {', '.join(labels)}"
            for picture in self.pictures:
                picture.figure.supxlabel(text, x=0.99, horizontalalignment="right", size=7, color=_CAVEAT_COLOUR)

    def html(self) -> str:
        """The whole page as one HTML file, with its figures inside."""
        return render("page.html", page=self)

    def markdown(self) -> str:
        """The tables and the notes in Markdown."""
        return markdown_page(self.sheets, self.notes)

    def save(self, folder: str | Path, stem: str) -> None:
        """Writes STEM.csv, STEM.md, STEM.tex and STEM.html to the folder, and each figure as PNG and PDF.

        If that would replace a file that nilmjax did not write, an `InputError` is raised and nothing is written.
        """
        texts = {
            "csv": csv_text(self.data),
            "md": self.markdown(),
            "tex": latex_page(self.sheets, self.notes),
            "html": self.html(),
        }
        contents = {}
        for suffix in _TABLE_SUFFIXES:
            contents[f"{stem}.{suffix}"] = texts[suffix].encode(errors="backslashreplace")
        for picture in self.pictures:
            for suffix in _FIGURE_SUFFIXES:
                contents[_figure_file_name(stem, picture.name, suffix)] = picture.image(suffix)
        ownership.write_files(Path(folder), stem, contents)


def _figure_file_name(stem: str, picture_name: str, suffix: str) -> str:
    """A name that any file system accepts: dashes replace the punctuation, and a long name is cut."""
    plain = re.sub(r"[^\w=]+", "-", f"{stem}-{picture_name}").strip("-")
    shortened = plain.encode()[:_MAX_STEM_BYTES].decode(errors="ignore")
    return f"{shortened}.{suffix}"


def check_out(folder: Path, stem: str, pictures: Iterable[str] = ()) -> None:
    """Raises an `InputError` if a page with pictures of these names could not be saved. Call it before long work."""
    ownership.check_folder(folder)
    names = [f"{stem}.{suffix}" for suffix in _TABLE_SUFFIXES]
    for picture_name in pictures:
        names += [_figure_file_name(stem, picture_name, suffix) for suffix in _FIGURE_SUFFIXES]
    ownership.check_replaceable([folder / name for name in names], stem)
