"""Decides when a stream has brought enough lines to show its layout, and enough readings to show its timing."""

from collections.abc import Iterator

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.meters import cells, timeline
from data_pipeline.meters.options import Reading
from data_pipeline.meters.rows import count_times
from data_pipeline.meters.scanner import Scanner
from data_pipeline.meters.series import Series
from data_pipeline.meters.text import Lines
from data_pipeline.meters.units import POWER

# A stream is first judged on this many readings, and on up to MAX_READINGS if those leave a doubt.
MIN_READINGS = 6
MAX_READINGS = 30
_MAX_LINES = 3 * MAX_READINGS
# A logger that writes in bursts can start with steps in this range, although it is faster on the whole.
_MIN_BURST_STEP_S = 10
_MAX_BURST_STEP_S = 20


def open_stream(pieces: Iterator[Lines], options: Reading, zone: str | None) -> tuple[Scanner, Lines]:
    """Read pieces until they show the table's layout. Return its scanner, and the lines that were read for it."""
    seen = Lines(first=1, count=0, text="")
    timed_count = 0
    while True:
        piece = next(pieces, None)
        if piece:
            seen = Lines(first=1, count=seen.count + piece.count, text=seen.text + piece.text)
            timed_count += count_times(piece.split())
        has_waited_enough = piece is None or timed_count > MAX_READINGS or seen.count >= _MAX_LINES
        if timed_count < MIN_READINGS and not has_waited_enough:
            continue
        if seen.count == 0:
            raise InputError("it held no reading. Write lines such as 2015-01-08T15:00:00Z,557.3")
        try:
            return _scanner(seen, options, zone), seen
        except InputError:
            # A stream of JSON may start with other messages, so it gets more time.
            if has_waited_enough or "{" not in seen.text:
                raise


def _scanner(lines: Lines, options: Reading, zone: str | None) -> Scanner:
    return Scanner(cells.from_text(lambda: [lines], zone), options)


def usable_count(series: Series) -> int:
    """Count the readings that are neither blank nor 0."""
    return int(np.count_nonzero(np.nan_to_num(series.values)))


def needs_more_readings(meter: Series) -> bool:
    """Return whether the meter's readings so far are too few to show its period, and whether it is a counter."""
    count = usable_count(meter)
    if count < MIN_READINGS:
        return True
    if count >= MAX_READINGS:
        return False
    steps_s = timeline.steps_s(meter.time_ms)
    changes = np.diff(meter.values)
    only_rises = (changes > 0).any() and not (changes < 0).any()
    could_be_counter = only_rises and meter.column.quantity != POWER
    could_be_bursts = _MIN_BURST_STEP_S < np.median(steps_s) <= _MAX_BURST_STEP_S
    return bool(could_be_counter or could_be_bursts or not timeline.is_regular(steps_s))
