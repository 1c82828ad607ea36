"""Results on stdout, and progress and warnings on stderr."""

import io
import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)
from rich.table import Column, Table

from experiments.progress import Advance

if TYPE_CHECKING:
    from experiments.reports.page import Page

_console = partial(Console, markup=False, highlight=False, emoji=False)
_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def set_up() -> None:
    """A terminal that lacks a letter, as Windows-1252 lacks λ, gets its escape."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _printable(text: str) -> str:
    """Headings and file names are users' text, and must not move the cursor or reorder a line."""
    return _CONTROLS.sub(lambda control: control[0].encode("unicode_escape").decode(), text)


def tell(message: str) -> None:
    _console(stderr=True).print(_printable(message), soft_wrap=True)


class Teller(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


@contextmanager
def progress(description: str, total: float) -> Iterator[Advance]:
    """A bar with the time left. Into a file or a pipe, a line at every tenth."""
    console = _console(stderr=True)
    label, left = TextColumn("{task.description}", markup=False), TimeRemainingColumn()
    columns = label, BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), "elapsed,", left, "left"
    with Progress(*columns, console=console, speed_estimate_period=600, disable=not console.is_terminal) as bar:
        identifier = bar.add_task(_printable(description), total=total)
        (task,) = bar.tasks

        def advance(amount: float) -> None:
            tenths = task.percentage // 10
            bar.advance(identifier, amount)
            if bar.disable and task.percentage // 10 > tenths and (task.elapsed or 0) > 10:
                tell(f"{description}: {task.percentage:.0f}%, {left.render(task).plain} left")

        yield advance
        bar.update(identifier, completed=total)


def show(page: "Page") -> None:
    console = _console() if _console().is_terminal else _console(width=240)
    for sheet in page.sheets:
        columns = [
            Column(_printable(name), justify="left" if place < sheet.labels else "right", overflow="fold")
            for place, name in enumerate(sheet.header)
        ]
        table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for row in sheet.rows:
            table.add_row(*map(_printable, row))
        console.print(_printable(sheet.title), style="bold")
        console.print(table)
    for note in page.notes:
        console.print(f"- {_printable(note)}", soft_wrap=True)
