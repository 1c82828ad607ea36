"""What is particular to each logger's export. A table that matches none is read by its headings alone."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from data_pipeline.meters import words
from data_pipeline.meters.headings import Column, Role
from data_pipeline.meters.options import Reading


@dataclass(frozen=True)
class Logger:
    """Every pattern matches a whole heading, in any case, and with `_` for a space.

    A table is this logger's if it has all of `marks`. A column takes the role of the first of `roles` that it matches,
    and `ignored` columns hold no readings. The columns that match `series` name each row's series.
    """

    name: str
    marks: tuple[str, ...] = ()
    time: str | None = None
    roles: Mapping[str, Role] = field(default_factory=dict)
    ignored: str | None = None
    series: str = words.SERIES.pattern
    implies: Reading = Reading()
    hourly_head: bool = False
    """Older history comes first, as unmarked hourly means."""

    def correct(self, column: Column) -> Column:
        """The column, with what this logger's layout says of it."""
        if is_match(self.ignored, column.heading) and column.is_electric:
            return replace(column, quantity="a detail")
        role = next((role for pattern, role in self.roles.items() if is_match(pattern, column.heading)), column.role)
        return replace(column, role=role)


LOGGERS = (
    Logger(
        "Home Assistant",
        ("entity_id", "state", "last_changed"),
        time="last_changed",
        ignored="(?!state$).*",
        series="entity_id",
        implies=Reading(hold_s=600),
        hourly_head=True,
    ),
    Logger(
        "Shelly Pro",
        ("timestamp", "([abc]_)?total_act_energy"),
        ignored="(?!([abc]_)?total_act(_ret)?_energy$).*",
        implies=Reading(unit="Wh", energy="interval"),
    ),
    Logger(
        "Emporia",
        (r"time_bucket.*",),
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
        ("_time", "_value"),
        time="_time",
        ignored="(?!_value$).*",
        series="(?!(_time|_value|_start|_stop|result|table)$).+",
    ),
    Logger("HomeWizard", ("time", r"import_t\d_kwh"), implies=Reading(energy="counter")),
)
PLAIN = Logger("plain table")
# IoTaWatt ends an export with these words where it has cut it short.
CUT_OFF = "limit exceeded"


def is_match(pattern: str | None, heading: str) -> bool:
    return bool(pattern and re.fullmatch(pattern, heading.replace(" ", "_"), re.IGNORECASE))


def recognise(headings: Sequence[str]) -> Logger:
    for logger in LOGGERS:
        if all(any(is_match(mark, heading) for heading in headings) for mark in logger.marks):
            return logger
    return PLAIN
