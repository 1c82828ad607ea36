"""Works out from a column's heading what it holds: a quantity and, for power and energy, a role in the home."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pyarrow as pa

from data_pipeline.meters import words
from data_pipeline.meters.heading_text import split_unit, words_of
from data_pipeline.meters.numbers import NumberParser, as_text, matches, survey
from data_pipeline.meters.units import ENERGY, POWER, Unit, parse_unit
from data_pipeline.meters.words import has_word, is_any

Role = Literal["home", "grid", "import", "export", "generation", "battery", "appliance"]

# These are quantities besides POWER and ENERGY. An UNSTATED column has a heading that names none, and may be either.
UNSTATED = "unstated"
TIME = "a time"
TEXT = "text"
LABEL = "a label"
ROW_NUMBERS = "row numbers"

# This matches a phase or a tariff, as in `L1`, `phase b`, `tariff 2` or `mains 1`.
_PART = re.compile(r"\b(?:(?:l|phase|fase|leg|t|tariff?) ?|(?<=mains )|(?<=main )|(?<=mains))([1-4abc])\b")
_EXPORT_PHRASE = re.compile(r"\b(to grid|grid out|feed in)\b|^(power )?out$")
_IMPORT_PHRASE = re.compile(r"\b(from grid|grid in)\b|^(power )?in$")
_FINAL_BRACKETS = re.compile(r"[(\[]([^()\[\]]{1,8})[)\]]\s*$")
_ROLE_WORDS = (words.GENERATION, words.EXPORT, words.IMPORT, words.GRID, words.HOME, words.BATTERY)
# These words do not tell one column of power from another.
_COMMON_WORDS = (words.FILLERS, words.POWER, words.ENERGY)

# A column that says power holds damaged numbers, and not text, if more than this share of its cells have a digit.
_MIN_DAMAGED_DIGIT_SHARE = 0.25
# A column that always holds the same number, of this size or more, holds a meter's serial number.
_MIN_SERIAL_NUMBER = 100_000


@dataclass(frozen=True)
class Column:
    """What one column of a table holds."""

    heading: str
    title: str
    """The heading without its unit."""
    quantity: str
    """POWER, ENERGY, UNSTATED, or words for something else, such as "a voltage"."""
    unit: Unit | None = None
    unit_in_cells: bool = False
    """Whether the cells state the unit, rather than the heading."""
    role: Role = "appliance"
    part: str = ""
    """The letter or number of the column's phase or tariff, if it has one."""
    name: tuple[str, ...] = ()
    """The words that tell this column from others."""

    @property
    def is_electric(self) -> bool:
        """Whether the column holds, or may hold, power or energy."""
        return self.quantity in (POWER, ENERGY, UNSTATED)

    @property
    def is_appliance(self) -> bool:
        """Whether the column is taken for the power or energy of an appliance."""
        return self.is_electric and self.role == "appliance"

    @property
    def is_export_or_generation(self) -> bool:
        """Whether the column is set against the home's meter, and is no part of that meter."""
        return self.role in ("export", "generation")


def _named_quantity(heading_words: list[str], has_electric_unit: bool) -> str | None:
    """Return the quantity, other than power and energy, that any one word names."""
    with_joined = [*heading_words, "".join(heading_words)]
    for quantity, pattern in words.OTHER_QUANTITIES.items():
        if not has_word(pattern, with_joined):
            continue
        is_overruled = has_electric_unit or (quantity == LABEL and has_word(words.POWER, heading_words))
        if quantity in words.EVEN_IN_WATTS or not is_overruled:
            return quantity
    return None


def _quantity_named_alone(heading_words: list[str]) -> str | None:
    """Return the quantity that a heading names if all its telling words are such as `pressure`, `max` or `relay`."""
    ignored = (*_COMMON_WORDS, words.HOME, words.MAINS, words.GRID)
    telling = [word for word in heading_words if not word.isdigit() and not is_any(ignored, word)]
    if telling and all(is_any(words.OTHER_QUANTITIES_ALONE.values(), word) for word in telling):
        for quantity, pattern in words.OTHER_QUANTITIES_ALONE.items():
            if pattern.fullmatch(telling[0]):
                return quantity
    return None


def _electric_quantity(heading_words: list[str], unit: Unit | None) -> str:
    """Return POWER or ENERGY if the unit or else the words say so, and otherwise UNSTATED."""
    if unit:
        return unit.quantity
    if has_word(words.POWER, heading_words):
        return POWER
    if has_word(words.ENERGY, heading_words):
        return ENERGY
    return UNSTATED


def _quantity(heading_words: list[str], unit: Unit | None) -> str:
    """Return the quantity of a column whose heading has these words and this unit."""
    if unit and unit.quantity not in (POWER, ENERGY):
        return unit.quantity
    named = _named_quantity(heading_words, has_electric_unit=unit is not None)
    if named:
        return named

    electric = _electric_quantity(heading_words, unit)
    # Gas is billed in kWh too, but a gas boiler also draws electric power.
    if "gas" in heading_words and electric != POWER and not has_word(words.APPLIANCES, heading_words):
        return "gas"
    # In `current consumption`, the first word means "present".
    if "current" in heading_words and electric == UNSTATED:
        later_words = heading_words[heading_words.index("current") :]
        if not has_word(words.HOME, later_words):
            return "a current"
    named_alone = _quantity_named_alone(heading_words)
    if named_alone and (named_alone in words.EVEN_IN_WATTS or electric == UNSTATED):
        return named_alone
    if electric == UNSTATED and heading_words and all(words.TIME.fullmatch(word) for word in heading_words):
        return TIME
    return electric


def _role(heading_words: list[str], name: Sequence[str]) -> Role:
    """Return a column's role in the home. `name` holds the words that tell it from other columns."""
    phrase = " ".join(heading_words)
    has_only_role_words = all(word.isdigit() or is_any(_ROLE_WORDS, word) for word in name)
    if not has_only_role_words:
        name = [word for word in name if not words.AMBIGUOUS.fullmatch(word)]
    if has_word(words.APPLIANCES, name):
        return "appliance"
    if has_word(words.MAINS, name):
        return "home"
    if has_word(words.BATTERY, name):
        return "battery"
    if has_word(words.EXPORT, name) or _EXPORT_PHRASE.search(phrase):
        return "export"
    if has_word(words.IMPORT, name) or _IMPORT_PHRASE.search(phrase):
        return "import"
    if has_word(words.GENERATION, name):
        return "generation"
    if has_word(words.GRID, name):
        return "grid"
    if all(words.HOME.fullmatch(word) for word in name):
        return "home"
    return "appliance"


def _split_part(heading_words: list[str]) -> tuple[list[str], str]:
    """Return the words without the phase or tariff that they name, and its letter or number, which may be empty."""
    phrase = " ".join(heading_words)
    part = _PART.search(phrase)
    if part:
        return _PART.sub("", phrase).split(), part[1]
    # A lone letter is a phase in `power a`, but not in `fridge a`.
    letters = [word for word in heading_words if word in ("a", "b", "c")]
    meter_words = (words.POWER, words.ENERGY, words.HOME, words.GRID)
    if letters and any(is_any(meter_words, word) for word in heading_words):
        return [word for word in heading_words if word != letters[0]], letters[0]
    return heading_words, ""


def describe(heading: str, cell_unit: Unit | None = None) -> Column:
    """Describe a column by its heading. A unit that its cells state overrules the heading's."""
    title, heading_unit = split_unit(heading)
    unit = cell_unit or heading_unit
    heading_words, part = _split_part(words_of(title))
    name = tuple(word for word in heading_words if is_any(_ROLE_WORDS, word) or not is_any(_COMMON_WORDS, word))
    return Column(
        heading=heading,
        title=title,
        quantity=_quantity(heading_words, unit),
        unit=unit,
        unit_in_cells=cell_unit is not None,
        role=_role(heading_words, name),
        part=part,
        name=name,
    )


def describe_cells(heading: str, head: pa.Array) -> Column:
    """Describe a column by its heading and by its first cells, which may show that it holds no readings."""
    if pa.types.is_temporal(head.type):
        return Column(heading, title=heading, quantity=TIME)
    holds_numbers, cell_unit = survey(head)
    column = describe(heading, cell_unit)

    if not holds_numbers and (column.is_electric or column.quantity == TIME):
        # Damaged numbers under a heading that says power stay power, so that they are refused with their line.
        says_power = column.quantity in (POWER, ENERGY) or has_word(words.MAINS, column.name)
        if says_power and matches(as_text(head), r"\d").mean() > _MIN_DAMAGED_DIGIT_SHARE:
            return column
        return replace(column, quantity=TEXT)

    if column.quantity in (UNSTATED, LABEL) and column.role == "appliance" and len(head) > 2:
        values = NumberParser(decimal="point")(head)
        if (np.diff(values) == 1).all():
            return replace(column, quantity=ROW_NUMBERS)
        if values[0] >= _MIN_SERIAL_NUMBER and (values == values[0]).all():
            return replace(column, quantity=LABEL)
    return column


def unknown_unit(heading: str) -> str | None:
    """Return the text in a heading's final brackets, unless it is a known unit, a role, a phase or a number."""
    brackets = _FINAL_BRACKETS.search(heading)
    if not brackets:
        return None
    text = brackets[1]
    if parse_unit(text) or text.isdigit() or describe(f"power {text}").role != "appliance":
        return None
    return text
