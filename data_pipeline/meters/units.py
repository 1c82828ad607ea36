"""Units of power and energy, and those of the other things that loggers measure."""

import re
from dataclasses import dataclass
from functools import lru_cache


@dataclass(frozen=True)
class Unit:
    """`quantity` is "power", "energy", or words for something else. A reading times `factor` is in W or in Wh."""

    name: str
    quantity: str
    factor: float = 1.0


WATT = Unit("W", "power")
WATT_HOUR = Unit("Wh", "energy")
APPARENT = "apparent power"

_PREFIXES = {"": 1.0, "k": 1e3, "M": 1e6, "m": 1e-3}
_PREFIX = r"(?P<prefix>k|kilo|к|m|milli|mega)?[ _]?"
_WATT = r"(?:w|watt|вт)[ _.·*/-]?"
# Each spelling, and its symbol, quantity and factor.
_ELECTRIC = {
    r"w|watts?|вт|wh/h": ("W", "power", 1.0),
    _WATT + r"(?:h|hour|hr|stunden?|ч)s?": ("Wh", "energy", 1.0),
    _WATT + r"min(?:ute)?s?": ("Wmin", "energy", 1 / 60),
    _WATT + r"(?:s|sec|second)s?": ("Ws", "energy", 1 / 3600),
    r"j|joules?": ("J", "energy", 1 / 3600),
}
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


@lru_cache(maxsize=4096)
def parse_unit(text: str) -> Unit | None:
    """The unit that this text spells in any letter case, though `MW` is not `mW`."""
    text = text.strip()
    for spelling, (symbol, quantity, factor) in _ELECTRIC.items():
        if match := re.fullmatch(f"{_PREFIX}(?:{spelling})", text, re.IGNORECASE):
            written = match["prefix"] or ""
            prefix = "M" if written == "M" or written.lower() == "mega" else written[:1].lower().replace("к", "k")
            return Unit(prefix + symbol, quantity, _PREFIXES[prefix] * factor)
    for quantity, spelling in _OTHERS.items():
        if re.fullmatch(spelling, text, re.IGNORECASE):
            return Unit(text, quantity)
    return None
