"""What is particular to each logger's export. A table that matches none is read by its headings alone."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from data_pipeline.meters.options import Reading


@dataclass(frozen=True)
class Logger:
    """Every pattern matches a whole heading, in any case, and with `_` for a space.

    A table is this logger's if it has all of `marks`. The columns that match `mains` are added, and those that
    match `exported` taken off. Where `series` is set, rows belong to the series that those columns name.
    """

    name: str
    marks: tuple[str, ...] = ()
    time: str | None = None
    mains: str | None = None
    exported: str | None = None
    series: str = r"entity(_?id)?|(sensor|device|meter|channel|series)(_?(id|name))?|name|phase"
    implies: Reading = Reading()
    hourly_head: bool = False
    """Older history comes first, as unmarked hourly means."""


LOGGERS = (
    Logger(
        "Home Assistant",
        ("entity_id", "state", "last_changed"),
        time="last_changed",
        mains="state",
        implies=Reading(hold_s=600),
        hourly_head=True,
    ),
    Logger(
        "Shelly Pro",
        ("timestamp", "([abc]_)?total_act_energy"),
        mains="([abc]_)?total_act_energy",
        exported="([abc]_)?total_act_ret_energy",
        implies=Reading(unit="Wh", energy="interval"),
    ),
    Logger(
        "Emporia",
        (r"time_bucket_\(.*\)", r".*mains_[abc]_\(.*\)"),
        mains=r".*mains_[abc]_\(.*\)",
        implies=Reading(dates="month-first", energy="interval"),
    ),
    Logger(
        "InfluxDB",
        ("_time", "_value"),
        time="_time",
        mains="_value",
        series="(?!(_time|_value|_start|_stop|result|table)$).+",
    ),
    Logger(
        "HomeWizard",
        ("time", r"import_(t\d_)?kwh"),
        mains=r"import_(t\d_)?kwh",
        exported=r"export_(t\d_)?kwh",
        implies=Reading(energy="counter"),
    ),
)
PLAIN = Logger("plain table")
# IoTaWatt ends an export with these words where it has cut it short.
CUT_OFF = "limit exceeded"


def matching(pattern: str | None, headings: Sequence[str]) -> list[int]:
    return [
        at for at, heading in enumerate(headings) if pattern and re.fullmatch(pattern, heading.replace(" ", "_"), re.I)
    ]


def recognise(headings: Sequence[str]) -> Logger:
    return next((logger for logger in LOGGERS if all(matching(mark, headings) for mark in logger.marks)), PLAIN)
