"""The options that settle what a table itself leaves open."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read a meter's table, where the table itself does not say."""

    column: tuple[str, ...] = ()
    """The column, entity or JSON key of the home's meter. Several are added up, as phases are."""
    export_column: tuple[str, ...] = ()
    """The column of what goes to the grid. It is taken off, whichever sign it has."""
    generation_column: tuple[str, ...] = ()
    """The column of what solar panels make. It is added, whichever sign it has."""
    positive: Literal["import", "export"] | None = None
    """What a positive reading of the home's meter means. By default import, unless the generation shows otherwise."""
    time_column: str | None = None
    """The column that holds the times."""
    unit: Literal["W", "kW", "Wh", "kWh"] | None = None
    """The unit of the readings."""
    energy: Literal["interval", "counter"] | None = None
    """Whether energy readings are the use in each interval, or a running total."""
    timezone: str | None = None
    """The zone of times that state none, such as Europe/London. By default UTC."""
    dates: Literal["day-first", "month-first", "year-first"] | None = None
    """The order of a date such as 01/08/15 or 150108."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark of a number such as 1,234."""
    hold_s: float | None = None
    """For a logger that writes only on change: the most seconds that a reading holds. By default 600."""

    def __post_init__(self) -> None:
        """Make tuples of the column options, which Python callers may give as a list or as one name."""
        for flag in ("column", "export_column", "generation_column"):
            names = getattr(self, flag)
            object.__setattr__(self, flag, (names,) if isinstance(names, str) else tuple(names))
