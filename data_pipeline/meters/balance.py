"""The home's use: what it imports, less what it exports, plus what it generates."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from data_pipeline.meters.headings import Column
from data_pipeline.meters.notes import counted
from data_pipeline.meters.series import Series

# Below this, panels are dark and an inverter may go to sleep.
DARK_W = 50
# A meter with nothing through it reads no more than this.
NOISE_W = 5
# The share of the sunny readings that has to show each thing before it is believed. An outage reads 0 W too.
_EVIDENCE = {"negative": 0.01, "nothing imported": 0.15}


def on_shared_times(parts: Sequence[Series], longest_step_s: float) -> tuple[np.ndarray, list[np.ndarray]]:
    """Parts that were read at different times are each held until their next reading."""
    if all(part.time_ms is parts[0].time_ms or np.array_equal(part.time_ms, parts[0].time_ms) for part in parts):
        return parts[0].time_ms, [part.values for part in parts]
    time_ms = np.unique(np.concatenate([part.time_ms for part in parts]))
    held = []
    for part in parts:
        values, since_ms = np.r_[np.nan, part.values], np.r_[0, part.time_ms]
        last = np.searchsorted(part.time_ms, time_ms, "right")
        # A phase with nothing on it has no change to report.
        is_fresh = (time_ms - since_ms[last] <= longest_step_s * 1000) | (values[last] == 0)
        held.append(np.where(is_fresh, values[last], np.nan))
    return time_ms, held


@dataclass
class Balance:
    """Adds up the columns' watts by their roles. Loggers disagree on signs, so the readings so far decide them.

    The first columns are the home's meter. One that is called the home's may be at the grid all the same, and it is if
    it falls to 0 W while the home generates or exports. Otherwise it measures the use itself, and nothing is added.
    """

    columns: Sequence[Column]
    positive: str | None = None
    _sums_w: Counter[int] = field(default_factory=Counter)
    _counts: Counter[str] = field(default_factory=Counter)
    _last_generation_w: float = 0.0

    def __call__(self, watts: Sequence[np.ndarray]) -> np.ndarray:
        """`watts` holds an array for each column, at the same times."""
        for at, column in enumerate(self.columns):
            if column.is_offset:
                self._sums_w[at] += int(np.nansum(watts[at], dtype=np.float64))
        meter_w = self._total(watts, "home", "grid", "import")
        if not (self._has("export") or self._has("generation")):
            return meter_w if self._meter_sign > 0 else -meter_w

        export_w = self._total(watts, "export")
        generation_w = self._asleep_as_zero(self._total(watts, "generation"))
        is_sunny = (generation_w > DARK_W) | (export_w > DARK_W)
        self._count("sunny", is_sunny)
        self._count("impossible as import", meter_w + np.maximum(generation_w, export_w) < -DARK_W)
        self._count("impossible as export", generation_w - meter_w < -DARK_W)
        grid_w = self._meter_sign * meter_w
        self._count("nothing imported", is_sunny & (grid_w <= NOISE_W))
        self._count("negative", is_sunny & (grid_w < -DARK_W))
        if not self._is_at_grid:
            return grid_w
        if self._shows("negative"):
            # A meter with a sign has the export in it already.
            return grid_w + generation_w
        if self._has("export"):
            return grid_w - export_w + generation_w
        # A meter that counts only import reads 0 W, however much is exported.
        is_unknown = is_sunny & (grid_w == 0)
        self._count("unknown", is_unknown)
        return np.where(is_unknown, np.nan, grid_w + generation_w)

    @property
    def unknown(self) -> int:
        return self._counts["unknown"]

    def notes(self) -> list[str]:
        what = "reading{s} {was} left out where nothing was imported, as no column says how much was exported."
        return counted(self.unknown, what)

    def _has(self, role: str) -> bool:
        return any(column.role == role for column in self.columns)

    def _count(self, what: str, readings: np.ndarray) -> None:
        self._counts[what] += int(np.count_nonzero(readings))

    def _shows(self, what: str) -> bool:
        return self._counts[what] > _EVIDENCE[what] * self._counts["sunny"]

    def _column_sign(self, at: int) -> int:
        """Export and generation each flow one way, so their sum shows the sign that the logger gives them."""
        return -1 if self._sums_w[at] < 0 else 1

    def _total(self, watts: Sequence[np.ndarray], *roles: str) -> np.ndarray:
        places = [at for at, column in enumerate(self.columns) if column.role in roles]
        terms_w = [watts[at] if self._column_sign(at) > 0 else -watts[at] for at in places]
        return sum(terms_w[1:], terms_w[0]) if terms_w else np.zeros(len(watts[0]), np.float32)

    def _asleep_as_zero(self, generation_w: np.ndarray) -> np.ndarray:
        """An inverter reports nothing at night."""
        known_w = np.r_[self._last_generation_w, generation_w]
        last_known_w = known_w[np.maximum.accumulate(np.where(np.isnan(known_w), 0, np.arange(len(known_w))))]
        self._last_generation_w = last_known_w[-1]
        return np.where(np.isnan(generation_w) & (last_known_w[1:] < DARK_W), 0, generation_w)

    @property
    def _is_at_grid(self) -> bool:
        meter = self.columns[0]
        names_the_use = bool(set(meter.name) - {"total", "mains", "main"})
        gives_way = self._shows("negative") or self._shows("nothing imported")
        return meter.role != "home" or gives_way or (self._has("export") and not names_the_use)

    @property
    def _meter_sign(self) -> int:
        """-1 if the meter counts export as positive. Read the other way, the home's use would often be negative."""
        if self.positive:
            return 1 if self.positive == "import" else -1
        return -1 if self._counts["impossible as import"] > 2 * self._counts["impossible as export"] + 2 else 1

    def signs(self) -> list[int]:
        """The sign with which each column counts, or 0 if it does not."""
        by_role = {
            "generation": int(self._is_at_grid),
            "export": -int(self._is_at_grid and not self._shows("negative")),
        }
        return [by_role.get(c.role, self._meter_sign) * self._column_sign(at) for at, c in enumerate(self.columns)]

    def __str__(self) -> str:
        terms = zip(self.signs(), self.columns, strict=True)
        text = " ".join(f"{'-' if sign < 0 else '+'} {column.heading}" for sign, column in terms if sign)
        return text.removeprefix("+ ")
