"""Takes the text of a heading apart into its words and its unit."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from data_pipeline.errors import InputError
from data_pipeline.meters import words
from data_pipeline.meters.notes import listed
from data_pipeline.meters.units import ENERGY, POWER, Unit, parse_unit
from data_pipeline.meters.words import has_word

# Only this many characters of a heading are looked at.
_MAX_LENGTH = 300
# This matches between the words of `ActivePower` and of `powerkW`, but not inside `kWh`.
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z][a-z])(?!(?<=k)W)(?=[A-Z])|(?<=[a-z])(?=kW)")
_ACCENT = re.compile("[\u0300-\u036f]")
_WORD_WITH_NUMBER = re.compile(r"(power|energy|voltage|current|temp|solar|pv)(\d+)")
_BRACKETED = re.compile(r"[(\[]\s*(?:in )?([^()\[\]]{1,20})[)\]]")
# A token is a word, or a unit that has a separator inside it, such as `watt-hours`.
_TOKEN = re.compile(r"(?i)(?:kilo)?watt[ _-](?:hour|second|minute)s?|k?wh?/(?:h|m2)|[^\s_,;:/.()\[\]-]+")
_SURELY_A_UNIT = re.compile(r"(?i)w.|.w|hz|va|°|%|joule|вт|^ma$")
# In a heading that says power, these are phases, and not amperes or degrees Celsius.
_PHASES_LIKE_UNITS = ("A", "C")


def _split_camel_case(heading: str) -> str:
    return _CAMEL_CASE_BOUNDARY.sub(" ", heading[:_MAX_LENGTH])


def words_of(heading: str) -> list[str]:
    """Return the words of a heading, in lower case and without accents."""
    text = _split_camel_case(heading).lower().replace("ø", "o").replace("æ", "ae")
    text = _ACCENT.sub("", unicodedata.normalize("NFKD", text))
    text = _WORD_WITH_NUMBER.sub(r"\1 \2", unicodedata.normalize("NFC", text))
    return re.findall(r"[^\W_]+", text)


def names_time(heading: str) -> bool:
    """Return whether a heading has a word for a time or a date."""
    return has_word(words.TIME, words_of(heading))


def _unit_candidates(heading: str) -> Iterator[tuple[str, Unit | None]]:
    """Yield each part of a heading that may be a unit, with its unit. Brackets come first, and then later words."""
    for match in _BRACKETED.finditer(heading):
        yield match[0], parse_unit(match[1])
    tokens = _TOKEN.findall(_split_camel_case(heading))
    for distance_from_end, token in enumerate(reversed(tokens)):
        # Outside brackets, a lone letter is more often a phase or an initial, and `bar` is more often a word.
        is_final_letter = distance_from_end == 0 and token.upper() in ("W", "V")
        if is_final_letter or _SURELY_A_UNIT.search(token):
            yield token, parse_unit(token)


def _remove_unit(heading: str, unit_text: str) -> str:
    """Remove a unit from a heading. The W of `Power in W` and of `powerW` goes, but not that of `POWER`."""
    pattern = re.escape(unit_text)
    if not unit_text.startswith(("(", "[")):
        pattern += "(?![A-Za-z])"
        if unit_text[0].isupper():
            pattern = "(?<![A-Z])" + pattern
        elif unit_text.islower():
            pattern = "(?<![A-Za-z])" + pattern
    return re.sub(rf"(?i:\sin\s+)?{pattern}", " ", heading)


def split_unit(heading: str) -> tuple[str, Unit | None]:
    """Return a heading without its unit, and that unit. For example, `Fridge (kWatts)` is the fridge in kW."""
    heading = unicodedata.normalize("NFKC", heading[:_MAX_LENGTH])
    stated = [(text, unit) for text, unit in _unit_candidates(heading) if unit]
    if not stated:
        return heading, None
    # A unit of power or energy wins over any other, because `(A)` may be a phase.
    units = [unit for _, unit in stated]
    electric_units = [unit for unit in units if unit.quantity in (POWER, ENERGY)]
    chosen = (electric_units or units)[0]
    if chosen.name in _PHASES_LIKE_UNITS and has_word(words.POWER, words_of(heading)):
        return heading, None
    for text, unit in stated:
        if unit == chosen:
            heading = _remove_unit(heading, text)
    return heading, chosen


def _plain_words(heading: str) -> str:
    """Return the words of a heading without its unit, each with `_` in front."""
    title, _ = split_unit(heading)
    return "_" + "_".join(words_of(title))


def find_named(headings: Sequence[str], wanted: str, flag: str) -> int:
    """Return the position of the heading that the user named with a flag.

    The name may be the heading itself, the heading in another letter case, its words without the unit, or only its
    last words. The first of these readings that fits exactly one heading decides.
    """
    tests = (
        lambda heading: heading == wanted,
        lambda heading: heading.lower() == wanted.lower(),
        lambda heading: _plain_words(heading) == _plain_words(wanted),
        lambda heading: _plain_words(heading).endswith(_plain_words(wanted)),
    )
    for fits in tests:
        positions = [position for position, heading in enumerate(headings) if fits(heading)]
        if len(positions) == 1:
            return positions[0]
    raise InputError(f"{flag} {wanted} names no one column. Choose from: {listed(headings)}.")
