"""Reads Tracebase (Reinhardt et al., SustainIT 2012), which has a file for each plug and day in a folder for each kind.

A line holds the local time, the mean watts over 1 s and the mean watts over 8 s.
"""

import re
from pathlib import Path

from data_pipeline.hold import Channel
from data_pipeline.meters import text
from data_pipeline.meters.options import Reading
from data_pipeline.meters.readings import naming
from data_pipeline.sources.plug_table import read_plug

PREFIX = "tracebase_"
NAME_PATTERN = rf"{PREFIX}.+"
# The data set's licence asks for exactly these words.
CREDIT = (
    "Contains information from the tracebase data set, which is made available at http://www.tracebase.org under "
    "the Open Database License (ODbL)."
)

_FILE_NAME = re.compile(r".*?(_(?P<id>[0-9A-F]{6}))?_\d{4}\.\d\d\.\d\d\.csv")
# A row is a time and two numbers. A spreadsheet may have saved it with another separator, or with quotes.
_ROW = re.compile(r'"?\d\d/\d\d/\d{4} \d\d:\d\d:\d\d(["\s;,]+[\d.eE+]+){2}')
_SURVEYED_LINES = 10
# The times are kept as the clock showed them, because only their differences matter.
_READING = Reading(dates="day-first", timezone="UTC", unit="W")


def plug_name(file: Path) -> str | None:
    """Return the name of the plug that wrote a file, or None if the file is not one of Tracebase's.

    A plug may have moved from one appliance to another, so the name is unique only within a kind.
    """
    match = _FILE_NAME.fullmatch(file.name)
    if not match:
        return None
    with naming(file):
        lines = text.first_lines(text.read_lines(file), _SURVEYED_LINES)
    if not any(_ROW.match(line) for line in lines):
        return None
    return PREFIX + (match["id"] or "unnumbered")


def read_day(file: Path, period_s: float) -> Channel:
    """Return the 1 s means of one file on a grid of `period_s`."""
    channel, _ = read_plug(file, _READING, period_s, takes_first=True)
    return channel
