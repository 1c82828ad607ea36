"""Parses a column of cells into floats, whatever their decimal mark, grouping of digits and unit."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Float

from data_pipeline.errors import InputError
from data_pipeline.meters.units import Unit, parse_unit

# This matches the usual ways of writing "no reading". Any other cell without a digit is called a placeholder.
BLANK = r"(?i)^(|-+|#?n/?a|nan|null|none|unavailable|unknown|undefined|no ct)$"
# In a table with one of these separators, the point in 1.234 is a decimal point.
POINT_SEPARATORS = (",", " ")

_PADDING = " \t\"'\xa0"
# These may stand between groups of three digits, as in 1'234 or 1 234.
_SPACING = r"['’ \x{a0}\x{202f}]"
_DIGITS = rf"(?:\d{{1,3}}(?:{_SPACING}\d\d\d)+(?:[.,]\d*)?|[.,]?\d[\d.,]*)"
_NUMBER_AND_UNIT = rf"(?i)^(?P<number>[-+−]?{_DIGITS}(?:e[-+]?\d+)?)[ \x{{a0}}*]*(?P<unit>\D*)$"
# In a number such as 1,234 or 1.234, the mark may be a decimal mark or a thousands mark.
_AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
# These match a number that is well formed under each decimal mark.
_WELL_FORMED = {
    "point": r"(?i)^[-+]?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?(e[-+]?\d+)?$",
    "comma": r"(?i)^[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?(e[-+]?\d+)?$",
}
_BARE_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
# A cast that fails is slow, so it is tried on this many cells first.
_TRIAL_CELLS = 64


def is_text(cells: pa.Array) -> bool:
    """Return whether a column holds strings, as opposed to the typed values of a Parquet file or a DataFrame."""
    return pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)


def as_text(cells: pa.Array) -> pa.Array:
    """Return the cells as strings without padding. A null becomes the empty string."""
    return pc.utf8_trim(cells.cast(pa.string()).fill_null(""), _PADDING)


def matches(cells: pa.Array, pattern: str) -> Bool[np.ndarray, "cells"]:
    """Return which strings contain a match of a regular expression, which is in RE2's syntax."""
    return pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)


def is_number(cell: str) -> bool:
    """Return whether a cell is a number alone, with either decimal mark and with no unit or grouping."""
    return bool(_BARE_NUMBER.fullmatch(cell))


def survey(cells: pa.Array) -> tuple[bool, Unit | None]:
    """Return whether at least half of the filled cells are numbers, and the unit that most of the numbers state."""
    text = as_text(cells)
    suffixes = Counter(pc.extract_regex(text, _NUMBER_AND_UNIT).drop_null().field("unit").to_pylist())
    # Digits that are followed by anything but a unit are not a number.
    number_counts = Counter({suffix: count for suffix, count in suffixes.items() if not suffix or parse_unit(suffix)})
    is_filled = matches(text, r"\pL|\d") & ~matches(text, BLANK)
    holds_numbers = bool(number_counts.total() >= is_filled.sum() / 2)
    if not number_counts:
        return holds_numbers, None
    commonest_suffix, _ = number_counts.most_common(1)[0]
    return holds_numbers, parse_unit(commonest_suffix)


def _digits(parts: pa.StructArray) -> pa.Array:
    """Return the number in each match of `_NUMBER_AND_UNIT`, without spacing and with an ASCII minus sign."""
    unspaced = pc.replace_substring_regex(parts.field("number"), _SPACING, "")
    return pc.replace_substring(unspaced, "−", "-")


def _evident_mark(digits: pa.Array) -> str | None:
    """Return the decimal mark, "point" or "comma", that most of the unambiguous numbers have, if there are any."""
    unambiguous = digits.filter(matches(digits, "[.,]") & ~matches(digits, _AMBIGUOUS))
    point_count = matches(unambiguous, _WELL_FORMED["point"]).sum()
    comma_count = matches(unambiguous, _WELL_FORMED["comma"]).sum()
    if point_count == 0 and comma_count == 0:
        return None
    return "point" if point_count >= comma_count else "comma"


def evident_decimal(columns: Sequence[pa.Array]) -> str | None:
    """Return the decimal mark that the cells of these columns show beyond doubt, if any of them do."""
    texts = [as_text(column) for column in columns if is_text(column)]
    distinct_cells = pa.chunked_array(texts, pa.string()).unique()
    return _evident_mark(_digits(pc.extract_regex(distinct_cells, _NUMBER_AND_UNIT)))


@dataclass
class NumberParser:
    """Parses one column, a block of cells at a time. A cell that is not a number becomes NaN."""

    decimal: str | None = None
    """The decimal mark, "point" or "comma". If it is not given, the first unambiguous cells decide it."""
    separator: str = ","
    """The table's separator between cells."""
    unit: Unit | None = None
    """The unit that the cells state, if they do. Each is then converted to W or Wh, and a cell that states another
    quantity, or none, is not a number."""
    table_decimal: str | None = None
    """The decimal mark of the table's other columns, which decides where this one is ambiguous."""
    remedy: str = "Give --decimal point or comma."
    """What the error message advises if the decimal mark stays ambiguous."""

    def __call__(self, cells: pa.Array) -> Float[np.ndarray, "cells"]:
        """Return the cells' values in double precision, which a running counter of energy needs."""
        values = self._parse(cells)
        is_infinite = np.isinf(values)
        if is_infinite.any():
            return np.where(is_infinite, np.nan, values)
        return values

    def _parse(self, cells: pa.Array) -> np.ndarray:
        if not is_text(cells):
            return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        if self.unit is None:
            with suppress(pa.ArrowInvalid):
                return self._parse_bare(cells)
        # Readings repeat, so each distinct cell is parsed only once.
        encoded = cells.fill_null("").dictionary_encode()
        distinct_values = self._parse_formatted(as_text(encoded.dictionary))
        return distinct_values[encoded.indices.to_numpy()]

    def _parse_bare(self, cells: pa.Array) -> np.ndarray:
        """Parse quickly, or raise ArrowInvalid unless every cell is a bare number whose point is surely decimal."""
        cells[:_TRIAL_CELLS].cast(pa.float64())
        _, _, characters = cells.buffers()
        if self.decimal != "point" and b"." in characters.to_pybytes():
            raise pa.ArrowInvalid
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)

    def _parse_formatted(self, cells: pa.Array) -> np.ndarray:
        """Parse cells that may have grouped digits, a decimal comma or a unit."""
        parts = pc.extract_regex(pc.utf8_normalize(cells, "NFKC"), _NUMBER_AND_UNIT)
        digits = _digits(parts)
        if not self.decimal:
            self.decimal = self._find_decimal(digits)
        is_well_formed = matches(digits, _WELL_FORMED[self.decimal or "point"]) & matches(digits, r"\d")

        thousands_mark, decimal_mark = (".", ",") if self.decimal == "comma" else (",", ".")
        digits = pc.replace_substring(digits, thousands_mark, "")
        digits = pc.replace_substring(digits, decimal_mark, ".")
        values = pc.if_else(is_well_formed, digits, "nan").cast(pa.float64()).to_numpy()

        suffixes = parts.field("unit").dictionary_encode()
        factors = np.array([self._factor(suffix) for suffix in suffixes.dictionary.to_pylist()])
        with np.errstate(over="ignore"):
            scaled = values * factors[suffixes.indices.to_numpy()]
        # Zero is the same in every unit, so it does not have to state one.
        return np.where(values == 0, 0.0, scaled)

    def _factor(self, suffix: str) -> float:
        """Return what a number with this suffix is multiplied by. It is NaN if the suffix does not suit the column."""
        if self.unit is None:
            return np.nan if suffix else 1.0
        unit = parse_unit(suffix)
        if unit and unit.quantity == self.unit.quantity:
            return unit.factor
        return np.nan

    def _find_decimal(self, digits: pa.Array) -> str | None:
        """Return the decimal mark of these numbers, or None if none of them has a mark."""
        ambiguous = digits.filter(matches(digits, _AMBIGUOUS))
        evident = _evident_mark(digits)
        if evident or len(ambiguous) == 0:
            return evident
        if self.table_decimal:
            return self.table_decimal
        if self.separator not in POINT_SEPARATORS or matches(ambiguous, ",").any():
            raise InputError(f"{ambiguous[0]} may hold a decimal or a thousands mark. {self.remedy}")
        return "point"
