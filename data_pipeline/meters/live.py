"""Readings that arrive one line at a time."""

import json
import math
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo

from data_pipeline.meters.numbers import BLANK, split_unit
from data_pipeline.resample import MAX_SILENCE_S

_TIME_KEYS = ("timestamp", "time", "ts")
_POWER_KEYS = ("power", "watts", "aggregate", "value")
_LINE = re.compile(r'\s*"?([^,;\t"]+?)"?\s*[,;\t]\s*"?([^;\t"]*?)"?\s*|\s*(\S+) +(\S+)\s*')
_YEAR_MS = 365 * 86_400_000

Point = tuple[int, float]


def _cells(line: str) -> tuple[str, str]:
    if line.lstrip().startswith("{"):
        found = {key.lower(): value for key, value in json.loads(line).items()}
        time, power = ([str(found[key]) for key in keys if key in found] for keys in (_TIME_KEYS, _POWER_KEYS))
        return time[0], power[0]
    if len(line) > 200 or not (match := _LINE.fullmatch(line)):
        raise ValueError
    return match[1] or match[3], match[4] if match[2] is None else match[2]


@dataclass
class Lines:
    """Parses `time,power` or JSON lines into rising times and watts."""

    unit: str | None
    zone: tzinfo = UTC
    zoneless: bool = False
    _last_ms: float = -math.inf
    _doubted: list[Point] = field(default_factory=list)

    def _time_ms(self, text: str) -> int:
        if re.fullmatch(r"\d{9,13}(\.\d*)?", text):
            return round(float(text) * (1 if float(text) > 1e11 else 1000))
        moment = datetime.fromisoformat(text)
        self.zoneless |= moment.tzinfo is None
        # In the hour that autumn repeats, the first meaning holds until it has passed.
        meanings = [moment if moment.tzinfo else moment.replace(tzinfo=self.zone, fold=fold) for fold in (0, 1)]
        early, late = (round(meaning.timestamp() * 1000) for meaning in meanings)
        return late if early < self._last_ms - MAX_SILENCE_S * 1000 else early

    def parse(self, line: str) -> Point | None:
        """None for a header, whose unit is noted. Raises ValueError for a line that is no reading."""
        try:
            time, power = _cells(line.lstrip("\ufeff"))
        except (IndexError, RecursionError):
            raise ValueError from None
        if self._last_ms == -math.inf and not re.search(r"\d", time):
            self.unit = self.unit or split_unit(power)[1]
            return None
        watts = math.nan if re.match(BLANK, power) else float(power.replace(",", ".") if ";" in line else power)
        try:
            return self._time_ms(time), watts * (1000 if self.unit == "kW" else 1)
        except (OverflowError, OSError):
            raise ValueError from None

    def admit(self, point: Point) -> list[Point]:
        """The readings that are now certain. A jump of the clock counts once the next reading bears it out."""
        doubted, self._doubted = self._doubted, []
        step_ms = point[0] - self._last_ms
        if -MAX_SILENCE_S * 1000 < step_ms <= 0:
            return []
        if 0 < step_ms < MAX_SILENCE_S * 1000 or step_ms == math.inf:
            certain = [point]
        elif doubted and 0 < point[0] - doubted[0][0] < _YEAR_MS and (step_ms < 0 or doubted[0][0] > self._last_ms):
            near = point[0] - doubted[0][0] < MAX_SILENCE_S * 1000
            certain, self._doubted = ([*doubted, point], []) if near else (doubted, [point])
        else:
            certain, self._doubted = [], [point]
        self._last_ms = certain[-1][0] if certain else self._last_ms
        return certain

    def rest(self) -> list[Point]:
        return [point for point in self._doubted if 0 < point[0] - self._last_ms < _YEAR_MS]
