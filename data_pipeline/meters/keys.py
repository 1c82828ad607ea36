"""Recognises a long table, such as `time,topic,value`, by its *keys*: the columns that name each row's series."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from data_pipeline.meters import headings, loggers, words
from data_pipeline.meters.heading_text import split_unit
from data_pipeline.meters.headings import Column
from data_pipeline.meters.numbers import as_text, matches

# A column of text is a key if it changes in more than this share of the rows, and each label has this many rows.
_MIN_CHANGING_SHARE = 0.3
_MIN_ROWS_PER_LABEL = 3
# A column of numbers is a key only if each has this many rows, and is a short channel number or a long serial number.
_MIN_ROWS_PER_NUMBER = 10
_CHANNEL_OR_SERIAL_NUMBER = re.compile(r"\d\d?|\d{6,}|")
_ELECTRIC_UNIT = r"^([km]?(Wh?|VA?)|m?A|Hz)$"
_MIN_UNIT_SHARE = 0.9
_DESCRIBED_LABELS = 50


@dataclass(frozen=True)
class Keys:
    """The positions of a long table's columns."""

    names: list[int]
    """The columns that name each row's series."""
    unit: list[int]
    """The column that states each row's unit, if there is one."""
    values: list[int]
    """The columns that hold the readings."""


def _is_value_heading(heading: str) -> bool:
    """Return whether a heading, such as `value`, says only that its column holds readings."""
    title, _ = split_unit(heading)
    return loggers.is_match(words.VALUE.pattern, title.strip("_ "))


def _labels(head: pa.Array) -> np.ndarray:
    return as_text(head).to_numpy(zero_copy_only=False)


def _holds_labels(column: Column, head: pa.Array) -> bool:
    """Return whether a column with a heading such as `meter` holds labels. Its numbers could also be readings."""
    if column.quantity in (headings.TEXT, headings.LABEL):
        return True
    distinct = set(_labels(head))
    are_few = len(distinct) <= max(len(head) / _MIN_ROWS_PER_NUMBER, 1)
    return are_few and all(_CHANNEL_OR_SERIAL_NUMBER.fullmatch(label) for label in distinct)


def _holds_units(column: Column, head: pa.Array) -> bool:
    if loggers.is_match(words.UNIT.pattern, column.heading):
        return True
    return column.quantity == headings.TEXT and bool(matches(as_text(head), _ELECTRIC_UNIT).mean() > _MIN_UNIT_SHARE)


def _take_turns(labels: np.ndarray) -> bool:
    """Return whether a few labels alternate from row to row, as those of mixed series do."""
    if len(labels) <= 1 or not all(labels):
        return False
    changing_share = (labels[1:] != labels[:-1]).mean()
    return bool(changing_share > _MIN_CHANGING_SHARE and _MIN_ROWS_PER_LABEL * len(set(labels)) <= len(labels))


def _is_key(column: Column, head: pa.Array, logger: loggers.Logger, has_value_column: bool) -> bool:
    if loggers.is_match(logger.series, column.heading):
        return _holds_labels(column, head)
    # In a plain table, a column of text may be a key whatever its heading is.
    if logger is not loggers.PLAIN or column.quantity != headings.TEXT or _is_value_heading(column.heading):
        return False
    labels = _labels(head)
    if _take_turns(labels):
        return True
    first_labels = set(labels[:_DESCRIBED_LABELS])
    return has_value_column and all(headings.describe(label).quantity != headings.UNSTATED for label in first_labels)


def find_keys(
    columns: Mapping[int, Column], head: Sequence[pa.Array], logger: loggers.Logger, flagged: Sequence[str]
) -> Keys | None:
    """Return a long table's keys, or None for a wide table. `flagged` are headings that the user says hold readings."""
    has_value_column = any(_is_value_heading(column.heading) for column in columns.values())
    names, units, values = [], [], []
    for position, column in columns.items():
        if _holds_units(column, head[position]):
            units.append(position)
        elif _is_key(column, head[position], logger, has_value_column):
            names.append(position)
        # A column of values may not look electric, because its first rows can be another series' words.
        elif column.is_electric or column.heading in flagged or _is_value_heading(column.heading):
            values.append(position)

    # A column of units can only describe a single column of values.
    unit = units[:1] if len(values) == 1 else []
    if not values or not (names or unit):
        return None
    return Keys(names, unit, values)


def series_heading(labels: Sequence[str], keys: Keys, value_heading: str) -> str:
    """Return the heading that a series would have in a wide table. `labels` are a row's cells under the keys."""
    parts = list(labels[: len(keys.names)])
    if _is_value_heading(value_heading) and any(parts):
        _, heading_unit = split_unit(value_heading)
        if heading_unit:
            parts.append(f"({heading_unit.name})")
    else:
        parts.append(value_heading)
    if keys.unit and labels[-1]:
        parts.append(f"({labels[-1]})")
    return " ".join(part for part in parts if part)
