"""The one parser of numbers: a column of cells, however they are written, to floats."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from data_pipeline.errors import InputError
from data_pipeline.meters.units import Unit, parse_unit

# The usual words for "no reading". Any other cell without a digit is a placeholder.
BLANK = r"(?i)^(|-+|#?n/?a|nan|null|none|unavailable|unknown|undefined|no ct)$"
# Between these separators, the point in 1.234 is a decimal one.
POINT_SEPARATORS = (",", " ")
_PADDING = " \t\"'\xa0"
_SPACING = r"['’ \x{a0}\x{202f}]"
_DIGITS = rf"(?:\d{{1,3}}(?:{_SPACING}\d\d\d)+(?:[.,]\d*)?|[.,]?\d[\d.,]*)"
_CELL = rf"(?i)^(?P<number>[-+−]?{_DIGITS}(?:e[-+]?\d+)?)[ \x{{a0}}*]*(?P<unit>\D*)$"
_EITHER_MARK = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_WRITTEN = {
    "point": r"(?i)^[-+]?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?(e[-+]?\d+)?$",
    "comma": r"(?i)^[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?(e[-+]?\d+)?$",
}


def is_text(cells: pa.Array) -> bool:
    return pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)


def as_text(cells: pa.Array) -> pa.Array:
    """Trimmed strings, in which a null is empty."""
    return pc.utf8_trim(cells.cast(pa.string()).fill_null(""), _PADDING)


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", cell, re.ASCII))


def survey(cells: pa.Array) -> tuple[bool, Unit | None]:
    """Whether a column's first cells are numbers more often than words, and the unit that most of them state."""
    text = as_text(cells)
    suffixes = Counter(pc.extract_regex(text, _CELL).drop_null().field("unit").to_pylist())
    numbers = Counter({suffix: count for suffix, count in suffixes.items() if not suffix or parse_unit(suffix)})
    filled = matches(text, r"\pL|\d") & ~matches(text, BLANK)
    unit = parse_unit(numbers.most_common(1)[0][0]) if numbers else None
    return bool(2 * numbers.total() >= filled.sum()), unit


def _digits(parts: pa.StructArray) -> pa.Array:
    return pc.replace_substring(pc.replace_substring_regex(parts.field("number"), _SPACING, ""), "−", "-")


def _shown_mark(digits: pa.Array) -> str | None:
    certain = digits.filter(matches(digits, "[.,]") & ~matches(digits, _EITHER_MARK))
    points, commas = (matches(certain, _WRITTEN[mark]).sum() for mark in ("point", "comma"))
    if not points and not commas:
        return None
    return "point" if points >= commas else "comma"


def shown_decimal(columns: Sequence[pa.Array]) -> str | None:
    """The decimal mark that the cells of these columns show beyond doubt, if any do."""
    cells = pa.concat_arrays([pa.array([], pa.string()), *(as_text(column) for column in columns if is_text(column))])
    return _shown_mark(_digits(pc.extract_regex(cells.unique(), _CELL)))


@dataclass
class Numbers:
    """Parses one column, block by block. A cell that is no number becomes NaN.

    The decimal mark is the one that the first unambiguous cells show, or else the `table_decimal` of the others.
    Where cells state a `unit`, each is brought to W or Wh, and one of another quantity, or of none, is no number.
    """

    decimal: str | None = None
    separator: str = ","
    unit: Unit | None = None
    table_decimal: str | None = None
    remedy: str = "Give --decimal point or comma."

    def __call__(self, cells: pa.Array) -> np.ndarray:
        """The values are in double precision, which a running counter needs."""
        values = self._parse(cells)
        infinite = np.isinf(values)
        return np.where(infinite, np.nan, values) if infinite.any() else values

    def _parse(self, cells: pa.Array) -> np.ndarray:
        if not is_text(cells):
            return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        if self.unit is None:
            with suppress(pa.ArrowInvalid):
                return self._parse_plain(cells)
        # Readings repeat, so each distinct cell is parsed once.
        distinct = cells.fill_null("").dictionary_encode()
        return self._parse_written(as_text(distinct.dictionary))[distinct.indices.to_numpy()]

    def _parse_plain(self, cells: pa.Array) -> np.ndarray:
        """Raises ArrowInvalid unless every cell is a bare number, and any point in it is known to be decimal."""
        # A cast that fails is slow, so a few cells are tried first.
        cells[:64].cast(pa.float64())
        if self.decimal != "point" and b"." in cells.buffers()[2].to_pybytes():
            raise pa.ArrowInvalid
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)

    def _parse_written(self, cells: pa.Array) -> np.ndarray:
        parts = pc.extract_regex(pc.utf8_normalize(cells, "NFKC"), _CELL)
        digits = _digits(parts)
        self.decimal = self.decimal or self._decimal_mark(digits)
        well_formed = matches(digits, _WRITTEN[self.decimal or "point"]) & matches(digits, r"\d")
        grouping, mark = (".", ",") if self.decimal == "comma" else (",", ".")
        digits = pc.replace_substring(pc.replace_substring(digits, grouping, ""), mark, ".")
        values = pc.if_else(well_formed, digits, "nan").cast(pa.float64()).to_numpy()
        suffixes = parts.field("unit").dictionary_encode()
        factors = np.array([self._factor(suffix) for suffix in suffixes.dictionary.to_pylist()])
        with np.errstate(over="ignore"):
            return np.where(values == 0, 0.0, values * factors[suffixes.indices.to_numpy()])

    def _factor(self, suffix: str) -> float:
        if self.unit is None:
            return np.nan if suffix else 1.0
        unit = parse_unit(suffix)
        return unit.factor if unit and unit.quantity == self.unit.quantity else np.nan

    def _decimal_mark(self, digits: pa.Array) -> str | None:
        doubtful = digits.filter(matches(digits, _EITHER_MARK))
        shown = _shown_mark(digits)
        if shown or not len(doubtful):
            return shown
        if self.table_decimal:
            return self.table_decimal
        if self.separator not in POINT_SEPARATORS or matches(doubtful, ",").any():
            raise InputError(f"{doubtful[0]} may hold a decimal or a thousands mark. {self.remedy}")
        return "point"
