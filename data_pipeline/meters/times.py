"""A column of times, however it is spelt, as Unix milliseconds."""

import re
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from zoneinfo import available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from data_pipeline.errors import InputError

_UNIX = r"\d{9,19}([.,]\d+)?|1[.,]\d+[eE]\+?(0?9|1\d)"
DATE = r"(\w{3,9},? )?(\d{1,4}[-/. ]+\w{1,9}[-/., ]+\d{1,4}|\d{8}|[A-Za-z]{3,9}\.? \d\d?,? \d{4})"
CLOCK = r"\d\d?[:.]\d\d.{0,30}"
TIME_LIKE = rf"{_UNIX}|{DATE}([ T,_]+{CLOCK})?"
_REMEDY = "Write times as 2015-01-08 15:00:00, or as Unix seconds."
_HOUR_MS = 3_600_000


def _formats(text: str, dates: str | None) -> list[str]:
    if re.match(r"\d{4}-\d\d-\d\d", text):
        return ["ISO8601"]
    # pandas guesses no format with a short year, so it is shown a long one.
    long, short = re.subn(r"^(\d\d?[-/. ]\w{1,9}[-/. ])(\d\d)\b", r"\g<1>20\2", text)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        guess = guess_datetime_format(re.sub(r"(?i) ?[ap]m$", "", long))
    if guess is None:
        return []
    if half_day := re.search(r"(?i)( ?)[ap]m$", text):
        guess = guess.replace("%H", "%I") + half_day[1] + "%p"
    guess = guess.replace("%Y", "%y") if short else guess
    if guess.startswith("%Y") or "%m" not in guess:
        return [guess]
    both = [guess, re.sub("%[dm]", lambda part: "%m" if part[0] == "%d" else "%d", guess)]
    return [form for form in both if not dates or (form.find("%d") < form.find("%m")) == (dates == "day-first")]


def _from_numbers(numbers: np.ndarray) -> np.ndarray:
    """Seconds, milliseconds, microseconds and nanoseconds are each a thousand times apart, so size tells them."""
    middle = np.median(numbers)
    time_ms = numbers * 1000.0 ** (1 - np.searchsorted([1e11, 1e14, 1e17], middle))
    if (wrong := ~((time_ms >= 0) & (time_ms < 1e13)) | (middle < 1e8)).any():
        raise InputError(f"{numbers[wrong.argmax()]:g} is not a time. {_REMEDY}")
    return np.rint(time_ms).astype(np.int64)


def _milliseconds(times: pa.Array) -> np.ndarray:
    return times.cast(pa.timestamp("ms", times.type.tz), safe=False).cast(pa.int64()).to_numpy()


@dataclass
class Clock:
    """Reads a column block by block. Day and month are read both ways round, until a date fits only one."""

    dates: str | None
    zoned: bool | None = None
    _readings: dict[str, list[np.ndarray]] = field(default_factory=dict)
    _example: str = ""

    def add(self, cells: pa.Array) -> None:
        if not len(cells):
            return
        if pa.types.is_timestamp(cells.type):
            return self._keep({"": _milliseconds(cells)}, cells.type.tz is not None)
        self._example = self._example or str(cells[0])
        if not re.fullmatch(_UNIX, self._example) and not pa.types.is_floating(cells.type):
            return self._add_text(cells.cast(pa.string()))
        if pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type):
            self._refuse_unless(cells, pc.match_substring_regex(cells, r"^\d+([.,]\d+)?([eE]\+?\d+)?$").to_numpy(False))
            cells = pc.replace_substring(cells, ",", ".")
        return self._keep({"": _from_numbers(cells.cast(pa.float64(), safe=False).to_numpy())}, True)

    def _add_text(self, cells: pa.Array) -> None:
        forms = list(self._readings) or _formats(self._example, self.dates)
        for zone in ("UTC", None) if forms == ["ISO8601"] else ():
            with suppress(pa.ArrowInvalid):
                # A cast that fails is slow, so one cell is tried first.
                cells[:1].cast(pa.timestamp("ns", zone))
                return self._keep({"ISO8601": _milliseconds(cells.cast(pa.timestamp("ns", zone)))}, zone is not None)
        stated = pc.match_substring_regex(cells, r":\d\d([.,]\d+)? ?(Z|UTC|GMT|[-+]\d\d(:?\d\d)?)$").to_numpy(False)
        text = cells.to_pandas().str.replace(r" (UTC|GMT)$" if forms == ["ISO8601"] else "^$", "Z", regex=True)
        found = {form: pd.to_datetime(text, format=form, utc=True, errors="coerce") for form in forms}
        fitting = [times.notna().to_numpy() for times in found.values()]
        self._refuse_unless(cells, max(fitting, key=np.sum, default=np.zeros(len(cells), bool)))
        whole = {form: _milliseconds(pa.array(times)) for form, times in found.items() if times.notna().all()}
        return self._keep(whole, bool(stated.all()), mixed=bool(stated.any() and not stated.all()))

    @staticmethod
    def _refuse_unless(cells: pa.Array, read: np.ndarray) -> None:
        if not read.all():
            raise InputError(f"{str(cells[int(read.argmin())])[:40]!r} is not a time that can be read. {_REMEDY}")

    def _keep(self, found: dict[str, np.ndarray], zoned: bool, mixed: bool = False) -> None:
        if mixed or self.zoned not in (None, zoned):
            raise InputError("some times state their zone and others do not. Write them all one way.")
        self.zoned = zoned
        self._readings = {form: [*self._readings.get(form, []), time_ms] for form, time_ms in found.items()}

    def times(self) -> np.ndarray:
        """All that was added. Unless `zoned`, these are the wall clock's times."""
        if not self._readings:
            raise InputError("it has no readings.")
        first, *others = (np.concatenate(self._readings.pop(form)) for form in list(self._readings))
        if any((first != other).any() for other in others):
            raise InputError(
                f"{self._example!r} could have the day or the month first. "
                "Give --dates day-first or --dates month-first."
            )
        return first


def find_zone(name: str) -> str | None:
    """The zone of this name, in any case. `UTC+1` is the zone database's `Etc/GMT-1`."""
    if offset := re.fullmatch(r"(?i)(?:UTC|GMT) ?([-+])0?(\d\d?)(:00)?", name):
        name = f"Etc/GMT{'-' if offset[1] == '+' else '+'}{offset[2]}"
    return next((zone for zone in available_timezones() if zone.lower() == name.lower()), None)


def _forwards(wall_ms: np.ndarray) -> int:
    return 1 if (wall_ms[1:] > wall_ms[:-1]).sum() >= (wall_ms[1:] < wall_ms[:-1]).sum() else -1


def clocks_go_back(wall_ms: np.ndarray, values: np.ndarray) -> bool:
    """Whether ordered rows go through an hour of the night twice, with other readings the second time."""
    order = _forwards(wall_ms)
    wall_ms, values = wall_ms[::order], values[::order]
    back = np.flatnonzero(wall_ms[1:] < wall_ms[:-1])
    for at in back if len(back) < len(wall_ms) / 20 else ():
        if 0.8 * _HOUR_MS < wall_ms[at] - wall_ms[at + 1] <= _HOUR_MS and wall_ms[at + 1] // _HOUR_MS % 24 < 4:
            earlier = np.searchsorted(wall_ms[: at + 1], wall_ms[at + 1])
            if not np.array_equal(values[earlier : earlier + 5], values[at + 1 : at + 6], equal_nan=True):
                return True
    return False


def to_utc(wall_ms: np.ndarray, zone: str) -> tuple[np.ndarray, np.ndarray]:
    """Unix times, and which are known. In the hour that autumn repeats, only the order of rows tells which is meant."""
    hours = np.unique(wall_ms // (_HOUR_MS // 4)) * (_HOUR_MS // 4)
    wall = pd.to_datetime(hours, unit="ms")
    early, late = (wall.tz_localize(zone, np.full(len(wall), summer), "NaT") for summer in (True, False))
    if early.hasnans:
        raise InputError(
            f"{wall[early.isna()][0]} never happened in {zone}, as the clocks went forward. "
            "If the logger keeps winter time, give its offset, such as --timezone UTC+1."
        )
    early_ms, late_ms = np.sort([early.as_unit("ms").asi8 - hours, late.as_unit("ms").asi8 - hours], axis=0)
    place = np.searchsorted(hours, wall_ms, "right") - 1
    time_ms, known = wall_ms + early_ms[place], np.ones(len(wall_ms), bool)
    twice = np.flatnonzero((early_ms != late_ms)[place])[:: _forwards(wall_ms)]
    for night in np.unique(wall_ms[twice] // (24 * _HOUR_MS)):
        rows = twice[wall_ms[twice] // (24 * _HOUR_MS) == night]
        back = np.flatnonzero(np.diff(wall_ms[rows]) < 0)
        if len(back) == 1:
            second = rows[back[0] + 1 :]
            time_ms[second] = wall_ms[second] + late_ms[place[second]]
        else:
            known[rows] = False
    return time_ms, known
