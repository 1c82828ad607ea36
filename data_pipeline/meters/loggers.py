"""What is particular to each logger's export. A table that matches none of them is read by its headings alone."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from data_pipeline.meters import words
from data_pipeline.meters.headings import Column, Role
from data_pipeline.meters.options import Reading


@dataclass(frozen=True)
class Logger:
    """The layout of one logger's export.

    Each pattern is a regular expression that matches a whole heading, in any letter case and with `_` for a space.
    """

    name: str
    marks: tuple[str, ...] = ()
    """A table is this logger's if each of these patterns matches one of its headings."""
    time: str | None = None
    """The pattern of the column that holds the times."""
    roles: Mapping[str, Role] = field(default_factory=dict)
    """A column takes the role of the first of these patterns that it matches."""
    ignored: str | None = None
    """The pattern of the columns that hold no readings to use."""
    series: str = words.SERIES.pattern
    """The pattern of the columns that name each row's series."""
    implies: Reading = Reading()
    """The options that this logger's exports need. The user's own options overrule them."""
    starts_hourly: bool = False
    """Whether an export may start with older history, in the form of hourly means that are not marked as such."""

    def correct(self, column: Column) -> Column:
        """Return a column's description, changed by what is known of this logger's layout."""
        if is_match(self.ignored, column.heading) and column.is_electric:
            return replace(column, quantity="a detail")
        for pattern, role in self.roles.items():
            if is_match(pattern, column.heading):
                return replace(column, role=role)
        return column


LOGGERS = (
    Logger(
        "Home Assistant",
        marks=("entity_id", "state", "last_changed"),
        time="last_changed",
        ignored="(?!state$).*",
        series="entity_id",
        implies=Reading(hold_s=600),
        starts_hourly=True,
    ),
    Logger(
        "Shelly Pro",
        marks=("timestamp", "([abc]_)?total_act_energy"),
        ignored="(?!([abc]_)?total_act(_ret)?_energy$).*",
        implies=Reading(unit="Wh", energy="interval"),
    ),
    Logger(
        "Emporia",
        marks=(r"time_bucket.*",),
        # A heading is the device, the kind of circuit and its name, or the device and a leg of its mains.
        roles={
            r".*-(other|sub_?panel)-.*": "appliance",
            r"(.*-)?mains(_[abc])?(_\(.*\))?": "home",
            r".*-solar/generation-.*": "generation",
            r".*-.*": "appliance",
        },
        implies=Reading(dates="month-first", energy="interval"),
    ),
    Logger(
        "InfluxDB",
        marks=("_time", "_value"),
        time="_time",
        ignored="(?!_value$).*",
        series="(?!(_time|_value|_start|_stop|result|table)$).+",
    ),
    Logger("HomeWizard", marks=("time", r"import_t\d_kwh"), implies=Reading(energy="counter")),
)
PLAIN = Logger("plain table")
# IoTaWatt ends an export with these words where it has cut it short.
CUT_OFF = "limit exceeded"


def is_match(pattern: str | None, heading: str) -> bool:
    """Return whether a pattern matches a whole heading, in any letter case and with `_` for a space."""
    return bool(pattern and re.fullmatch(pattern, heading.replace(" ", "_"), re.IGNORECASE))


def _has_heading(pattern: str, headings: Sequence[str]) -> bool:
    return any(is_match(pattern, heading) for heading in headings)


def recognise(headings: Sequence[str]) -> Logger:
    """Return the logger that wrote a table with these headings, or PLAIN."""
    for logger in LOGGERS:
        if all(_has_heading(mark, headings) for mark in logger.marks):
            return logger
    return PLAIN
