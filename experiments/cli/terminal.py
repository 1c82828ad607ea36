"""Printing: results go to stdout, and progress and warnings go to stderr."""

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
from rich.table import Table

from data_pipeline.progress import Advance

if TYPE_CHECKING:
    from experiments.reports.page import Page
    from experiments.reports.sheet import Sheet

# In a file or a pipe, tables get this many columns of text so that they do not wrap.
PIPED_WIDTH = 240
# In a file or a pipe, progress is a line at every tenth of the work, once the work has taken a while.
PIPED_PROGRESS_STEP_PERCENT = 10
PIPED_PROGRESS_AFTER_S = 10
# The time left is estimated from the speed over this period, which spans several epochs.
SPEED_ESTIMATE_PERIOD_S = 600

# Users' text is printed as it is, so Rich must not look for markup or emoji codes in it.
_console = partial(Console, markup=False, highlight=False, emoji=False)
# Control characters other than the newline, and the Unicode marks that break a line or change its direction.
_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def escape_missing_letters() -> None:
    """Print a letter that the terminal's encoding lacks as its escape. Windows-1252 has no λ, for example."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _printable(text: str) -> str:
    """Escape control characters. Headings and file names are users' text, and must not move the cursor."""
    return _CONTROLS.sub(lambda control: control[0].encode("unicode_escape").decode(), text)


def tell(message: str) -> None:
    """Print a message on stderr."""
    _console(stderr=True).print(_printable(message), soft_wrap=True)


class LogHandler(logging.Handler):
    """Prints the package's log on stderr, and marks its warnings."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            tell(f"Warning: {record.getMessage()}")
        else:
            tell(record.getMessage())


@contextmanager
def progress(description: str, total: float) -> Iterator[Advance]:
    """Draw a progress bar with the time left. In a file or a pipe, print a line now and then in its place."""
    console = _console(stderr=True)
    is_piped = not console.is_terminal
    time_left = TimeRemainingColumn()
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        "elapsed,",
        time_left,
        "left",
    )
    with Progress(*columns, console=console, speed_estimate_period=SPEED_ESTIMATE_PERIOD_S, disable=is_piped) as bar:
        task_id = bar.add_task(_printable(description), total=total)
        (task,) = bar.tasks

        def advance(amount: float) -> None:
            steps_before = task.percentage // PIPED_PROGRESS_STEP_PERCENT
            bar.advance(task_id, amount)
            passed_a_step = task.percentage // PIPED_PROGRESS_STEP_PERCENT > steps_before
            if is_piped and passed_a_step and (task.elapsed or 0) > PIPED_PROGRESS_AFTER_S:
                tell(f"{description}: {task.percentage:.0f}%, {time_left.render(task).plain} left")

        yield advance
        bar.update(task_id, completed=total)


def _table(sheet: "Sheet") -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for position, heading in enumerate(sheet.header):
        is_label = position < sheet.labels
        table.add_column(_printable(heading), justify="left" if is_label else "right", overflow="fold")
    for row in sheet.rows:
        table.add_row(*map(_printable, row))
    return table


def show(page: "Page") -> None:
    """Print a page's tables and notes on stdout."""
    console = _console()
    if not console.is_terminal:
        console = _console(width=PIPED_WIDTH)
    for sheet in page.sheets:
        console.print(_printable(sheet.title), style="bold")
        console.print(_table(sheet))
    for note in page.notes:
        console.print(f"- {_printable(note)}", soft_wrap=True)
