"""Splits lines of JSON into columns of cells. Each value's path, such as `ENERGY.Power`, is its column's heading."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from data_pipeline.meters.rows import Block
from data_pipeline.meters.text import NUL_RUN, Lines, after_power_cut

_MAX_DEPTH = 8
_PHASES = ("L1", "L2", "L3")
# Numbers stay text, so that they go through the same parser as those of any other table.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str)
# This matches what may stand before the JSON: white space or, before an object, the name of an MQTT topic.
_PREFIX = re.compile(r"\s*(?=\[)|[^\s{,;\"]*\s*(?=\{)")


def _children(value: dict | list, is_nested: bool) -> dict[Any, Any]:
    """Return the values inside an object or a list, by their names.

    Below the top level, a list of three numbers is the three phases, and a `unit` beside a `value` joins its name.
    """
    if isinstance(value, list):
        if is_nested and len(value) == len(_PHASES) and all(isinstance(cell, str) for cell in value):
            return dict(zip(_PHASES, value, strict=True))
        return dict(enumerate(value))
    if is_nested and "value" in value and "unit" in value:
        name_with_unit = f"value ({value['unit']})"
        return {name_with_unit if key == "value" else key: child for key, child in value.items()}
    return value


def _leaves(value: Any, path: str, depth: int) -> Iterator[tuple[str, str]]:
    """Yield the path and the text of every plain value inside this one. A string that holds JSON is opened too."""
    if isinstance(value, str) and value.startswith("{"):
        with suppress(ValueError, RecursionError):
            value = _DECODER.decode(value)
    if value is None:
        yield path, "null"
    elif not isinstance(value, dict | list):
        yield path, str(value)
    elif depth < _MAX_DEPTH:
        for key, child in _children(value, is_nested=bool(path)).items():
            child_path = f"{path}.{key}" if path else str(key)
            yield from _leaves(child, child_path, depth + 1)


def _valid_text(text: str) -> str:
    """Replace any half of a surrogate pair, which JSON can spell but which is not text."""
    return text.encode(errors="replace").decode()


def json_cells(line: str) -> dict[str, str]:
    """Return the values of the JSON on a line, by their paths. The result is empty if the line is not JSON."""
    line = after_power_cut(line)
    prefix = _PREFIX.match(line)
    if not prefix:
        return {}
    try:
        value, end = _DECODER.raw_decode(line, prefix.end())
    except ValueError, RecursionError:
        return {}
    # The line may be one item of a list that is written an item to a line, but nothing else may follow the JSON.
    if line[end:].strip(" \t,]"):
        return {}
    leaves = _leaves(value, path="", depth=0)
    if "\\u" in line:
        return {_valid_text(path): _valid_text(cell) for path, cell in leaves}
    return dict(leaves)


@dataclass(frozen=True)
class JsonLines:
    """Splits lines that each hold one JSON object. A key that an object lacks gives a null cell, not a blank one."""

    keys: Sequence[str]
    separator = ","

    def __call__(self, lines: Lines, positions: Sequence[int]) -> Block:
        """Return the columns of the keys at these positions."""
        texts = lines.split()
        objects = [json_cells(line) for line in texts]
        columns = []
        for position in positions:
            key = self.keys[position]
            columns.append(pa.array([cells.get(key) for cells in objects], pa.string()))
        torn = [row for row, line in enumerate(texts) if NUL_RUN in line]
        return Block(columns, lines.first, lines, torn=torn)
