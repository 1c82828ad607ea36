"""A column of readings as numbers, with the units that its heading or its cells state."""

import re
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from data_pipeline.errors import InputError

BLANK = r"(?i)^(|-+|#?n/?a|nan|null|none|unavailable|unknown|undefined|no ct)$"
_LONGEST_NAME = 300
_UNIT = r"(k|kilo)?[ _]?w(att)?s?([ _-]?(h|hours?|hrs?)s?)?"
_CELL = r"(?i)^(?P<number>[-+]?[\d.,][\d.,' \x{a0}\x{202f}]*(?:e[-+]?\d+)?)[ \x{a0}]*(?P<unit>[a-z]*)$"
_GROUPED = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_WRITTEN = {
    "point": r"(?i)^[-+]?(\d*|\d{1,3}(,\d{3})+)(\.\d*)?(e[-+]?\d+)?$",
    "comma": r"(?i)^[-+]?(\d*|\d{1,3}(\.\d{3})+)(,\d*)?(e[-+]?\d+)?$",
}


def _unit(text: str) -> str | None:
    match = re.fullmatch(_UNIT, text, re.IGNORECASE)
    return match and ("k" if match[1] else "") + ("Wh" if match[3] else "W")


def split_unit(heading: str) -> tuple[str, str | None]:
    """`Fridge (kWatts)` is ("Fridge", "kW")."""
    heading = heading[:_LONGEST_NAME]
    match = re.search(rf"(?:^|[\W_]+(?:in )?)({_UNIT})(?:[\W_]*$|(?=[)\]]))", heading, re.IGNORECASE)
    return (heading[: match.start()], _unit(match[1])) if match else (heading, None)


def _matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, pattern).to_numpy(False)


def holds_numbers(cells: pa.Array) -> bool:
    """Whether the first cells of a column are numbers more often than words."""
    text = cells.cast(pa.string()).fill_null("") if not pa.types.is_nested(cells.type) else pa.array(["nested"])
    return bool(2 * _matches(text, _CELL).sum() >= (~_matches(text, BLANK)).sum())


@dataclass
class Numbers:
    """Reads a column block by block. Cells with a unit of their own are brought to W or Wh."""

    decimal: str | None
    separator: str
    units: set[str] = field(default_factory=set)

    def __call__(self, cells: pa.Array) -> np.ndarray:
        """Double precision, which a running counter needs."""
        if not (pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)):
            return cells.cast(pa.float64(), safe=False).to_numpy(False)
        if self.decimal == "point":
            with suppress(pa.ArrowInvalid):
                cells[:64].cast(pa.float64())
                return cells.cast(pa.float64()).to_numpy(False)
        filled = ~_matches(cells.fill_null(""), BLANK)
        values = np.full(len(cells), np.nan)
        values[filled] = self._written(cells.filter(filled))
        return values

    def _written(self, cells: pa.Array) -> np.ndarray:
        parts = pc.extract_regex(cells, _CELL)
        digits = pc.replace_substring_regex(parts.field("number"), r"[' \x{a0}\x{202f}]", "")
        self.decimal = self.decimal or self._mark(digits)
        plain = _matches(digits, _WRITTEN[self.decimal or "point"]) & _matches(digits, r"^[-+.,]{0,2}\d")
        if not plain.all():
            raise InputError(f"{str(cells[int(plain.argmin())])[:40]!r} is not a number. Mend it, or leave it blank.")
        grouping, mark = (".", ",") if self.decimal == "comma" else (",", ".")
        digits = pc.replace_substring(pc.replace_substring(digits, grouping, ""), mark, ".")
        written = parts.field("unit").dictionary_encode()
        factors = []
        for text in written.dictionary.to_pylist():
            if text and not _unit(text):
                raise InputError(f"readings are in {text[:20]!r}. Power or energy is needed: W, kW, Wh or kWh.")
            self.units |= {(_unit(text) or "").removeprefix("k")}
            factors.append(1000.0 if text[:1].lower() == "k" else 1.0)
        return digits.cast(pa.float64()).to_numpy() * np.array(factors)[written.indices.to_numpy()]

    def _mark(self, digits: pa.Array) -> str | None:
        marked = digits.filter(_matches(digits, "[.,]"))
        certain = marked.filter(~_matches(marked, _GROUPED))
        if len(certain):
            return "point" if _matches(certain, _WRITTEN["point"]).mean() > 0.5 else "comma"
        if len(marked) and (self.separator != "," or _matches(marked, ",").any()):
            raise InputError(f"{marked[0]} may hold a decimal or a thousands mark. Give --decimal point or comma.")
        return "point" if self.separator == "," and len(marked) else None
