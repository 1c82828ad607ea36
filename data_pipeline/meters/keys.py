"""Long tables, such as `time,topic,value`: the columns that name each row's series."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from data_pipeline.meters import headings, loggers, words
from data_pipeline.meters.headings import Column
from data_pipeline.meters.numbers import as_text, matches

# A key whose rows are mixed changes from one row to the next at least this often.
_MIN_CHANGING_SHARE = 0.3


class Keys(NamedTuple):
    """The positions of the columns that name a row's series, state its unit, and hold its readings."""

    names: list[int]
    unit: list[int]
    values: list[int]


def is_value_heading(heading: str) -> bool:
    """Whether a heading says only that its column holds readings, of whatever the row names."""
    return loggers.is_match(words.VALUE.pattern, headings.split_unit(heading)[0].strip("_ "))


def _holds_labels(column: Column, names: np.ndarray) -> bool:
    """Under a heading such as `meter`, numbers may be readings, or a few channels' and meters' numbers."""
    if column.quantity in (headings.TEXT, headings.LABEL):
        return True
    distinct = set(names)
    return len(distinct) <= max(len(names) / 10, 1) and all(re.fullmatch(r"\d\d?|\d{6,}|", name) for name in distinct)


def _holds_units(column: Column, head: pa.Array) -> bool:
    if loggers.is_match(words.UNIT.pattern, column.heading):
        return True
    return column.quantity == headings.TEXT and bool(matches(as_text(head), r"^([km]?(Wh?|VA?)|m?A|Hz)$").mean() > 0.9)


def _takes_turns(names: np.ndarray) -> bool:
    changes = (names[1:] != names[:-1]).mean() if len(names) > 1 else 0
    return bool(changes > _MIN_CHANGING_SHARE and 3 * len(set(names)) <= len(names) and all(names))


def _is_key(column: Column, head: pa.Array, logger: loggers.Logger, beside_values: bool) -> bool:
    if loggers.is_match(logger.series, column.heading):
        return _holds_labels(column, as_text(head).to_numpy(zero_copy_only=False))
    if logger is not loggers.PLAIN or column.quantity != headings.TEXT or is_value_heading(column.heading):
        return False
    names = as_text(head).to_numpy(zero_copy_only=False)
    if _takes_turns(names):
        return True
    names_quantities = all(headings.describe(name).quantity != headings.UNSTATED for name in set(names[:50]))
    return beside_values and names_quantities


def find_keys(
    columns: Mapping[int, Column], head: Sequence[pa.Array], logger: loggers.Logger, flagged: Sequence[str]
) -> Keys | None:
    """None for a wide table. `flagged` are the headings that the user says hold readings."""
    beside_values = any(is_value_heading(column.heading) for column in columns.values())
    unit = [at for at, column in columns.items() if _holds_units(column, head[at])]
    names = [at for at, c in columns.items() if at not in unit and _is_key(c, head[at], logger, beside_values)]
    # A column of values may start with some entity's words.
    values = [
        at
        for at, column in columns.items()
        if at not in names + unit
        and (column.is_electric or column.heading in flagged or is_value_heading(column.heading))
    ]
    unit = unit[:1] if len(values) == 1 else []
    return Keys(names, unit, values) if values and (names or unit) else None


def series_heading(labels: Sequence[str], keys: Keys, value_heading: str) -> str:
    """The heading that a series would have in a wide table. `labels` are a row's cells under the keys."""
    parts = list(labels[: len(keys.names)])
    if not (is_value_heading(value_heading) and any(parts)):
        parts.append(value_heading)
    elif unit := headings.split_unit(value_heading)[1]:
        parts.append(f"({unit.name})")
    if keys.unit and labels[-1]:
        parts.append(f"({labels[-1]})")
    return " ".join(filter(None, parts))
