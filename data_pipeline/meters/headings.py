"""What a column holds: a quantity, and for power and energy a role in the home."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pyarrow as pa

from data_pipeline.meters import words
from data_pipeline.meters.numbers import Numbers, as_text, matches, survey
from data_pipeline.meters.units import Unit, parse_unit

Role = Literal["home", "grid", "import", "export", "generation", "battery", "appliance"]
# A column whose heading names no quantity may be power or energy.
UNSTATED = "unstated"
TIME, TEXT, LABEL, ROW_NUMBERS = "a time", "text", "a label", "row numbers"
_LONGEST_HEADING = 300
_BRACKETED = re.compile(r"[(\[]\s*(?:in )?([^()\[\]]{1,20})[)\]]")
_TOKEN = re.compile(r"(?i)(?:kilo)?watt[ _-](?:hour|second|minute)s?|k?wh?/(?:h|m2)|[^\s_,;:/.()\[\]-]+")
_SURELY_A_UNIT = re.compile(r"(?i)w.|.w|hz|va|°|%|joule|вт|^ma$")
_PART = re.compile(r"\b(?:(?:l|phase|fase|leg|t|tariff?) ?|(?<=mains )|(?<=main )|(?<=mains))([1-4abc])\b")
_ROLE_WORDS = (words.GENERATION, words.EXPORT, words.IMPORT, words.GRID, words.HOME, words.BATTERY)
_NUMBERED_FILLER = re.compile(r"(power|energy|voltage|current|temp|solar|pv)(\d+)")


@dataclass(frozen=True)
class Column:
    """`quantity` is "power", "energy", UNSTATED, or words for something else, such as "a voltage".

    `part` is a phase or a tariff. `name` holds the words that tell this column from others, and `title` is the
    heading without its unit. With `unit_in_cells`, the cells state the unit, and not the heading.
    """

    heading: str
    title: str
    quantity: str
    unit: Unit | None = None
    unit_in_cells: bool = False
    role: Role = "appliance"
    part: str = ""
    name: tuple[str, ...] = ()

    @property
    def is_offset(self) -> bool:
        """Whether it is set against the home's meter, and is no part of it."""
        return self.role in ("export", "generation")

    @property
    def is_appliance(self) -> bool:
        return self.is_electric and self.role == "appliance"

    @property
    def is_electric(self) -> bool:
        return self.quantity in ("power", "energy", UNSTATED)


def has_word(pattern: re.Pattern[str], among: Iterable[str]) -> bool:
    return any(pattern.fullmatch(word) for word in among)


def _is_any(patterns: Iterable[re.Pattern[str]], word: str) -> bool:
    return any(pattern.fullmatch(word) for pattern in patterns)


def _spaced(text: str) -> str:
    """`ActivePower` is two words, and `kWh` is one."""
    return re.sub(r"(?<=[a-z][a-z])(?!(?<=k)W)(?=[A-Z])|(?<=[a-z])(?=kW)", " ", text[:_LONGEST_HEADING])


def words_of(text: str) -> list[str]:
    """In lower case, and without accents."""
    letters = unicodedata.normalize("NFKD", _spaced(text).lower().replace("ø", "o").replace("æ", "ae"))
    plain = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", letters))
    return re.findall(r"[^\W_]+", _NUMBERED_FILLER.sub(r"\1 \2", plain))


def names_time(heading: str) -> bool:
    return has_word(words.TIME, words_of(heading))


def _stated_units(heading: str) -> Iterator[tuple[str, Unit | None]]:
    """The parts of a heading that may be a unit: those in brackets, and then its words from the last to the first."""
    for match in _BRACKETED.finditer(heading):
        yield match[0], parse_unit(match[1])
    for place, token in enumerate(reversed(_TOKEN.findall(_spaced(heading)))):
        # Outside brackets a lone letter is more often a phase or an initial, and `bar` is more often a word.
        if _SURELY_A_UNIT.search(token) or (place == 0 and token.upper() in ("W", "V")):
            yield token, parse_unit(token)


def _without(heading: str, unit: str) -> str:
    """The W of `Power in W` and of `powerW` goes, but not that of `POWER`."""
    before = "(?<![A-Z])" if unit[0].isupper() else "(?<![A-Za-z])" if unit.islower() else ""
    word = re.escape(unit) if unit[0] in "([" else f"{before}{re.escape(unit)}(?![A-Za-z])"
    return re.sub(rf"(?i:\sin\s+)?{word}", " ", heading)


def split_unit(heading: str) -> tuple[str, Unit | None]:
    """`Fridge (kWatts)` is the fridge in kW. A unit of power or energy wins, as `(A)` may be a phase."""
    heading = unicodedata.normalize("NFKC", heading[:_LONGEST_HEADING])
    units = [(text, unit) for text, unit in _stated_units(heading) if unit]
    units.sort(key=lambda stated: stated[1].quantity not in ("power", "energy"))
    if not units or (units[0][1].name in ("A", "C") and has_word(words.POWER, words_of(heading))):
        return heading, None
    unit = units[0][1]
    for text, other in units:
        if other == unit:
            heading = _without(heading, text)
    return heading, unit


def unknown_unit(heading: str) -> str | None:
    """What stands in a heading's last brackets, if it is neither a known unit nor a word for a role or phase."""
    bracketed = re.search(r"[(\[]([^()\[\]]{1,8})[)\]]\s*$", heading)
    if not bracketed or parse_unit(bracketed[1]):
        return None
    column = describe(f"power {bracketed[1]}")
    return bracketed[1] if column.role == "appliance" and not bracketed[1].isdigit() else None


def _other_quantity(said: list[str], unit: Unit | None) -> str | None:
    """What the words say that a column holds, if that is not power or energy. `unit` is one of those two."""
    for quantity, pattern in words.OTHER_QUANTITIES.items():
        is_overruled = unit is not None or (quantity == LABEL and has_word(words.POWER, said))
        if has_word(pattern, [*said, "".join(said)]) and (quantity in words.EVEN_IN_WATTS or not is_overruled):
            return quantity
    is_electric = unit is not None or has_word(words.POWER, said) or has_word(words.ENERGY, said)
    is_power = unit.quantity == "power" if unit else has_word(words.POWER, said)
    if "gas" in said and not is_power and not has_word(words.APPLIANCES, said):
        return "gas"
    if "current" in said and not is_electric and not has_word(words.HOME, said[said.index("current") :]):
        return "a current"
    common = (words.FILLERS, words.POWER, words.ENERGY, words.HOME, words.MAINS, words.GRID)
    rest = [word for word in said if not word.isdigit() and not _is_any(common, word)]
    if rest and all(_is_any(words.OTHER_QUANTITIES_ALONE.values(), word) for word in rest):
        quantity = next(
            quantity for quantity, pattern in words.OTHER_QUANTITIES_ALONE.items() if pattern.fullmatch(rest[0])
        )
        if quantity in words.EVEN_IN_WATTS or not is_electric:
            return quantity
    return TIME if said and all(map(words.TIME.fullmatch, said)) and not is_electric else None


def _quantity(said: list[str], unit: Unit | None) -> str:
    if unit and unit.quantity not in ("power", "energy"):
        return unit.quantity
    if other := _other_quantity(said, unit):
        return other
    if unit:
        return unit.quantity
    if has_word(words.POWER, said):
        return "power"
    return "energy" if has_word(words.ENERGY, said) else UNSTATED


def _role(said: list[str], name: tuple[str, ...]) -> Role:
    phrase = " ".join(said)
    if not all(word.isdigit() or _is_any(_ROLE_WORDS, word) for word in name):
        name = tuple(word for word in name if not words.AMBIGUOUS.fullmatch(word))
    if has_word(words.APPLIANCES, name):
        return "appliance"
    if has_word(words.MAINS, name):
        return "home"
    if has_word(words.BATTERY, name):
        return "battery"
    if has_word(words.EXPORT, name) or re.search(r"\b(to grid|grid out|feed in)\b|^(power )?out$", phrase):
        return "export"
    if has_word(words.IMPORT, name) or re.search(r"\b(from grid|grid in)\b|^(power )?in$", phrase):
        return "import"
    if has_word(words.GENERATION, name):
        return "generation"
    if has_word(words.GRID, name):
        return "grid"
    return "home" if all(words.HOME.fullmatch(word) for word in name) else "appliance"


def _split_part(said: list[str]) -> tuple[list[str], str]:
    """The words without the phase or the tariff that they name, and its letter or number."""
    phrase = " ".join(said)
    if part := _PART.search(phrase):
        return _PART.sub("", phrase).split(), part[1]
    letters = [word for word in said if word in ("a", "b", "c")]
    says_quantity = any(_is_any((words.POWER, words.ENERGY, words.HOME, words.GRID), word) for word in said)
    if letters and says_quantity:
        return [word for word in said if word != letters[0]], letters[0]
    return said, ""


def describe(heading: str, cell_unit: Unit | None = None) -> Column:
    """The column that a heading describes."""
    title, unit = split_unit(heading)
    unit = cell_unit or unit
    said, part = _split_part(words_of(title))
    common = (words.FILLERS, words.POWER, words.ENERGY)
    name = tuple(word for word in said if _is_any(_ROLE_WORDS, word) or not _is_any(common, word))
    return Column(heading, title, _quantity(said, unit), unit, bool(cell_unit), _role(said, name), part, name)


def describe_cells(heading: str, head: pa.Array) -> Column:
    """The column that a heading and the first cells under it describe."""
    if pa.types.is_temporal(head.type):
        return Column(heading, heading, TIME)
    holds_numbers, cell_unit = survey(head)
    column = describe(heading, cell_unit)
    if not holds_numbers and (column.is_electric or column.quantity == TIME):
        # Damaged numbers under a heading that says power are refused with their line, and not passed over.
        says_power = column.quantity in ("power", "energy") or has_word(words.MAINS, column.name)
        is_damaged = says_power and matches(as_text(head), r"\d").mean() > 0.25
        return column if is_damaged else replace(column, quantity=TEXT)
    if column.quantity in (UNSTATED, LABEL) and column.role == "appliance" and len(head) > 2:
        values = Numbers("point")(head)
        if (np.diff(values) == 1).all():
            return replace(column, quantity=ROW_NUMBERS)
        if values[0] >= 1e5 and (values == values[0]).all():
            return replace(column, quantity=LABEL)
    return column
