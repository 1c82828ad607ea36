"""Recognises the units of power and energy, and those of the other things that loggers measure."""

import re
from dataclasses import dataclass
from functools import lru_cache

POWER = "power"
ENERGY = "energy"
APPARENT = "apparent power"


@dataclass(frozen=True)
class Unit:
    """A unit of measurement."""

    name: str
    quantity: str
    """POWER, ENERGY, or words for something else, such as "a voltage"."""
    factor: float = 1.0
    """A reading of power times this is in W, and a reading of energy times this is in Wh."""


WATT = Unit("W", POWER)
WATT_HOUR = Unit("Wh", ENERGY)

_PREFIX_FACTORS = {"": 1.0, "k": 1e3, "M": 1e6, "m": 1e-3}
_PREFIX = r"(?P<prefix>k|kilo|к|m|milli|mega)?[ _]?"
_WATT_TIMES = r"(?:w|watt|вт)[ _.·*/-]?"
# The keys match the spellings of each unit, without its prefix.
_ELECTRIC = {
    r"w|watts?|вт|wh/h": WATT,
    _WATT_TIMES + r"(?:h|hour|hr|stunden?|ч)s?": WATT_HOUR,
    _WATT_TIMES + r"min(?:ute)?s?": Unit("Wmin", ENERGY, 1 / 60),
    _WATT_TIMES + r"(?:s|sec|second)s?": Unit("Ws", ENERGY, 1 / 3600),
    r"j|joules?": Unit("J", ENERGY, 1 / 3600),
}
# The values match the units of each other quantity.
_OTHERS = {
    "a voltage": r"[mk]?(v|volts?)(ac|dc|rms)?|в",
    "a current": r"(m|k|milli)?(a|amps|amp[eè]res?)(rms)?",
    "a frequency": r"k?hz|hertz|гц|rpm",
    "a temperature": r"â?[°º] ?[cfk]?|℃|℉|deg(rees?)?[ _]?[cf]?|celsius|fahrenheit|kelvin|[cf]",
    APPARENT: r"k?va",
    "reactive or apparent energy": r"k?(var|varh|vah)",
    "a percentage": r"% ?(rh)?|pct|percent",
    "money": r"([€$£¥]|eur|usd|gbp|chf|sek|ct|cents?|p|pence)(/k?wh)?",
    "a volume or a flow": r"(m3|m³|ft3|l|litres?|liters?|gal)(/(s|min|h))?|gpm",
    "a length, a speed or a time": r"[cmk]?m|m/s|km/h|mph|m?s",
    "another quantity": r"db[am]?|lx|lux|ppm|[hk]?pa|m?bar|psi|m?ah|ohms?|kg|k?wh?/m2|[μu]g/m3",
}


def _prefix_symbol(written: str) -> str:
    """Return the symbol of a prefix, which is `k`, `M`, `m` or empty."""
    if written == "M" or written.lower() == "mega":
        return "M"
    return written[:1].lower().replace("к", "k")


@lru_cache(maxsize=4096)
def parse_unit(text: str) -> Unit | None:
    """Return the unit that a text spells, if any. Letter case matters only in that `MW` is not `mW`."""
    text = text.strip()
    for spelling, unit in _ELECTRIC.items():
        match = re.fullmatch(f"{_PREFIX}(?:{spelling})", text, re.IGNORECASE)
        if match:
            prefix = _prefix_symbol(match["prefix"] or "")
            return Unit(prefix + unit.name, unit.quantity, _PREFIX_FACTORS[prefix] * unit.factor)
    for quantity, spelling in _OTHERS.items():
        if re.fullmatch(spelling, text, re.IGNORECASE):
            return Unit(text, quantity)
    return None
