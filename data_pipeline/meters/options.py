"""The flags that settle what a table leaves open."""

from dataclasses import dataclass
from typing import Literal

Unit = Literal["W", "kW", "Wh", "kWh"]


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read a meter's table, where the table itself does not say."""

    column: tuple[str, ...] = ()
    """The column or entity that holds the whole home's readings. Several are added up, as phases are."""
    time_column: str | None = None
    """The column that holds the times."""
    unit: Unit | None = None
    """The unit of the readings."""
    energy: Literal["interval", "counter"] | None = None
    """Whether energy readings are the use in each interval, or a running total."""
    timezone: str | None = None
    """The zone of times that state none, such as Europe/London. By default UTC."""
    dates: Literal["day-first", "month-first"] | None = None
    """The order of a date such as 01/08/2015."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark of a number such as 1,234."""
    hold_s: float | None = None
    """For a logger that writes only on change: the most seconds that a reading holds. By default 600."""
