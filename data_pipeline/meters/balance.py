"""Adds up the home's use, which is what it imports, minus what it exports, plus what it generates."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from data_pipeline.meters.headings import Column
from data_pipeline.meters.notes import counted
from data_pipeline.meters.series import Series

# Below this power, solar panels are dark and their inverter may go to sleep.
DARK_W = 50
# A meter with nothing flowing through it reads no more than this.
NOISE_W = 5
# A meter is believed to go negative, or to fall to 0 W, once it has in this share of the sunny readings. The second
# takes more evidence, because an outage reads 0 W too.
_MIN_NEGATIVE_SHARE = 0.01
_MIN_IDLE_SHARE = 0.15
# A meter's sign is reversed only if that leaves less than half as many impossible readings, by this margin.
_SIGN_MARGIN_READINGS = 2
# These words in a meter's name do not say whether it measures the home's use or the grid.
_NEUTRAL_WORDS = {"total", "mains", "main"}


def on_shared_times(
    parts: Sequence[Series], longest_step_s: float
) -> tuple[Int[np.ndarray, "times"], list[Float[np.ndarray, "times"]]]:
    """Return all the parts' times, and each part's values at them. A reading holds for up to `longest_step_s`."""
    first_ms = parts[0].time_ms
    if all(part.time_ms is first_ms or np.array_equal(part.time_ms, first_ms) for part in parts):
        return first_ms, [part.values for part in parts]
    time_ms = np.unique(np.concatenate([part.time_ms for part in parts]))
    held_values = []
    for part in parts:
        # A blank reading goes in front, for the times before the part's first reading.
        latest = np.searchsorted(part.time_ms, time_ms, "right")
        values = np.r_[np.nan, part.values][latest]
        age_ms = time_ms - np.r_[0, part.time_ms][latest]
        # A phase with nothing on it has no change to report, so 0 holds for any time.
        still_holds = (age_ms <= longest_step_s * 1000) | (values == 0)
        held_values.append(np.where(still_holds, values, np.nan))
    return time_ms, held_values


@dataclass
class _Evidence:
    """Counts of the readings so far. A reading is *sunny* if the home generates or exports at its time."""

    sunny: int = 0
    sunny_and_idle: int = 0
    """The sunny readings in which the meter imports nothing."""
    sunny_and_negative: int = 0
    """The sunny readings in which the meter shows an export."""
    impossible_if_import: int = 0
    """The readings in which the home's use would be negative if the meter counts import as positive."""
    impossible_if_export: int = 0
    """The readings in which the home's use would be negative if the meter counts export as positive."""


def _count(mask: np.ndarray) -> int:
    return int(np.count_nonzero(mask))


class Balance:
    """Adds up the watts of a table's columns by their roles.

    Loggers disagree on signs, so the readings so far decide them. A meter that is called the home's may be at the grid
    all the same, and it is if it falls to 0 W while the home generates or exports. Otherwise it measures the use
    itself, and nothing is added to it.

    Args:
        columns: The meter's columns, followed by any of export and generation.
        positive: The user's `--positive`, which says whether a positive reading of the meter is import or export.
    """

    def __init__(self, columns: Sequence[Column], positive: str | None = None) -> None:
        self.columns = columns
        self.unknown_export_count = 0
        self._positive = positive
        self._evidence = _Evidence()
        self._column_sums_w: Counter[int] = Counter()
        self._last_generation_w = 0.0

    def __call__(self, watts: Sequence[Float[np.ndarray, "times"]]) -> Float[np.ndarray, "times"]:
        """Return the home's use, given each column's watts at the same times."""
        for index, column in enumerate(self.columns):
            if column.is_export_or_generation:
                self._column_sums_w[index] += int(np.nansum(watts[index], dtype=np.float64))
        meter_w = self._total(watts, "home", "grid", "import")
        if not self._has("export") and not self._has("generation"):
            return meter_w if self._meter_sign > 0 else -meter_w

        export_w = self._total(watts, "export")
        generation_w = self._asleep_as_zero(self._total(watts, "generation"))
        is_sunny = (generation_w > DARK_W) | (export_w > DARK_W)
        evidence = self._evidence
        evidence.impossible_if_import += _count(meter_w + np.maximum(generation_w, export_w) < -DARK_W)
        evidence.impossible_if_export += _count(generation_w - meter_w < -DARK_W)
        import_w = self._meter_sign * meter_w
        evidence.sunny += _count(is_sunny)
        evidence.sunny_and_idle += _count(is_sunny & (import_w <= NOISE_W))
        evidence.sunny_and_negative += _count(is_sunny & (import_w < -DARK_W))

        if not self._meter_is_at_grid:
            return import_w
        if self._meter_goes_negative:
            # A meter with a sign has the export in it already.
            return import_w + generation_w
        if self._has("export"):
            return import_w - export_w + generation_w
        # A meter that counts only import reads 0 W, however much is exported.
        is_unknown = is_sunny & (import_w == 0)
        self.unknown_export_count += _count(is_unknown)
        return np.where(is_unknown, np.nan, import_w + generation_w)

    def notes(self) -> list[str]:
        """Return a note on the readings that were left out so far, if any were."""
        template = "reading{s} {was} left out where nothing was imported, as no column says how much was exported."
        return counted(self.unknown_export_count, template)

    def _has(self, role: str) -> bool:
        return any(column.role == role for column in self.columns)

    def _column_sign(self, index: int) -> int:
        """Return -1 for a column of export or generation that is written as negative. Each flows only one way."""
        return -1 if self._column_sums_w[index] < 0 else 1

    def _total(self, watts: Sequence[np.ndarray], *roles: str) -> np.ndarray:
        """Add up the columns that have these roles."""
        terms_w = []
        for index, column in enumerate(self.columns):
            if column.role in roles:
                terms_w.append(watts[index] if self._column_sign(index) > 0 else -watts[index])
        if not terms_w:
            return np.zeros(len(watts[0]), np.float32)
        return sum(terms_w[1:], start=terms_w[0])

    def _asleep_as_zero(self, generation_w: Float[np.ndarray, "times"]) -> Float[np.ndarray, "times"]:
        """Take missing readings that follow a dark one for 0 W, because an inverter reports nothing at night."""
        with_previous_w = np.r_[self._last_generation_w, generation_w]
        known_rows = np.where(np.isnan(with_previous_w), 0, np.arange(len(with_previous_w)))
        last_known_w = with_previous_w[np.maximum.accumulate(known_rows)]
        self._last_generation_w = last_known_w[-1]
        is_asleep = np.isnan(generation_w) & (last_known_w[1:] < DARK_W)
        return np.where(is_asleep, 0, generation_w)

    @property
    def _meter_goes_negative(self) -> bool:
        return self._evidence.sunny_and_negative > _MIN_NEGATIVE_SHARE * self._evidence.sunny

    @property
    def _meter_is_at_grid(self) -> bool:
        meter = self.columns[0]
        falls_to_zero = self._evidence.sunny_and_idle > _MIN_IDLE_SHARE * self._evidence.sunny
        if meter.role != "home" or self._meter_goes_negative or falls_to_zero:
            return True
        # Beside a column of export, a meter is at the grid unless its name says that it is the home's use.
        return self._has("export") and set(meter.name) <= _NEUTRAL_WORDS

    @property
    def _meter_sign(self) -> int:
        """This is 1 if the meter counts import as positive, and -1 if it counts export as positive."""
        if self._positive:
            return 1 if self._positive == "import" else -1
        evidence = self._evidence
        return -1 if evidence.impossible_if_import > 2 * evidence.impossible_if_export + _SIGN_MARGIN_READINGS else 1

    def _role_sign(self, role: str) -> int:
        if role == "generation":
            return 1 if self._meter_is_at_grid else 0
        if role == "export":
            return -1 if self._meter_is_at_grid and not self._meter_goes_negative else 0
        return self._meter_sign

    def signs(self) -> list[int]:
        """Return the sign with which each column's readings count, or 0 for a column that does not count."""
        return [self._role_sign(column.role) * self._column_sign(index) for index, column in enumerate(self.columns)]

    def __str__(self) -> str:
        """Write the sum out, as in `import - export + solar`."""
        terms = []
        for sign, column in zip(self.signs(), self.columns, strict=True):
            if sign:
                operator = "-" if sign < 0 else "+"
                terms.append(f"{operator} {column.heading}")
        return " ".join(terms).removeprefix("+ ")
