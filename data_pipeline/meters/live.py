"""Reads a table whose lines are still arriving, by the same steps as a file and in constant memory."""

import logging
from collections.abc import Hashable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import chain, pairwise, zip_longest

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.meters import ordering, roles, timeline, zones
from data_pipeline.meters.home_power import HomePower, table_notes, unused_notes
from data_pipeline.meters.live_start import MAX_READINGS, MIN_READINGS, needs_more_readings, open_stream, usable_count
from data_pipeline.meters.notes import LATE, Tally
from data_pipeline.meters.options import Reading
from data_pipeline.meters.scanner import Scanner
from data_pipeline.meters.sequencer import Sequencer
from data_pipeline.meters.series import Series
from data_pipeline.meters.text import Lines
from data_pipeline.reading_filter import ReadingFilter

# Until the table has been judged, at most this many readings of each series are kept.
_MAX_WAITING = 100_000
# After that, this many are kept, because the next readings may need them.
_KEPT_READINGS = 2
_NOTHING_RETURNED_MS = -1


def _rising_runs(series: Series) -> list[Series]:
    """Cut a series wherever its clock was set back."""
    cuts = np.flatnonzero(np.diff(series.time_ms) <= 0) + 1
    edges = [0, *cuts, len(series.time_ms)]
    return [series.rows(slice(start, stop)) for start, stop in pairwise(edges)]


class LiveTable:
    """Turns lines that arrive over time into the home's watts.

    The first readings wait until there are enough to *judge* the table, which settles its columns, their units and
    its period. What a file would give as notes goes to `log`.
    """

    def __init__(self, options: Reading, max_period_s: float, log: logging.Logger) -> None:
        timeline.check_hold(options.hold_s)
        self._options = options
        self._max_period_s = max_period_s
        self._log = log
        self._flagged_zone = zones.flagged_zone(options.timezone)
        self._filter = ReadingFilter()

        # These are keyed by the scanner's numbers for the series.
        self._sequencers: dict[int, Sequencer] = {}
        self._waiting: dict[int, Series] = {}
        self._reporting: set[int] = set()  # The series that have had a reading.
        self._home_numbers: list[int] = []  # The home's series, including those that have had none.
        self._home_columns: roles.Columns = {}  # The home's series that are being added up.

        self._home_power: HomePower | None = None
        self._returned_ms = _NOTHING_RETURNED_MS
        self._has_usable_reading = False
        self._logged_counts: dict[Hashable, int] = {}

    @property
    def home_power(self) -> HomePower:
        """How the readings become watts. It is available once `read` has yielded for the first time."""
        assert self._home_power
        return self._home_power

    def read(self, pieces: Iterable[Lines]) -> Iterator[Series]:
        """Yield the home's watts, a piece at a time. Times rise, unless the clock was set back between two pieces."""
        pieces = iter(pieces)
        scanner, first_lines = open_stream(pieces, self._options, self._flagged_zone)
        layout = scanner.cells.layout
        assert layout
        for piece in chain([first_lines], pieces):
            rows = piece.from_line(layout.first_row)
            if rows.count:
                scanner.add(layout.split(rows, scanner.positions))
            yield from self._advance(scanner, last=False)
            self._log_losses(scanner, last=False)
        yield from self._advance(scanner, last=True)
        self._log_losses(scanner, last=True)
        if not self._has_usable_reading:
            raise InputError("it had no usable reading.")

    def _advance(self, scanner: Scanner, last: bool) -> Iterator[Series]:
        """Take the readings that the scanner has parsed, and yield the watts that they make certain."""
        arrived = scanner.take()
        if self._home_power and self._has_new_part(scanner, arrived):
            self._home_power = None
        for number, series in arrived.items():
            if self._home_power is None or number in self._home_columns:
                self._enqueue(scanner, number, series, last)
        if self._home_power is None and not self._judge(scanner, last):
            for number, series in self._waiting.items():
                self._waiting[number] = series.rows(slice(-_MAX_WAITING, None))
            return

        # Each time that the clock was set back starts a new run, which is converted on its own.
        waiting = [self._waiting[number] for number in self._home_columns]
        runs = list(zip_longest(*map(_rising_runs, waiting)))
        for index, run in enumerate(runs):
            parts = [part or whole.rows(slice(0)) for part, whole in zip(run, waiting, strict=True)]
            if index > 0:
                self._returned_ms = _NOTHING_RETURNED_MS
            yield from self._new_watts(parts, scanner.is_long, is_complete=last or index < len(runs) - 1)
        kept = [part.rows(slice(-_KEPT_READINGS, None)) for part in parts]
        self._waiting = dict(zip(self._home_columns, kept, strict=True))

    def _enqueue(self, scanner: Scanner, number: int, series: Series, last: bool) -> None:
        """Pass a series' new readings through its sequencer, and add them to those that wait."""
        if number not in self._sequencers:
            self._sequencers[number] = Sequencer(None if scanner.time_parser.zoned else scanner.zone)
        certain = self._sequencers[number](series, last)
        if number in self._waiting:
            certain = self._waiting[number].then(certain)
        self._waiting[number] = certain

    def _has_new_part(self, scanner: Scanner, arrived: dict[int, Series]) -> bool:
        """Return whether a silent part of the home's use has started to report, as an inverter does at dawn."""
        starting = {number for number in arrived.keys() - self._reporting if not arrived[number].is_blank}
        if not starting:
            return False
        self._reporting |= starting
        try:
            return not starting.isdisjoint(roles.choose_home(scanner.columns(), scanner.options))
        except InputError:
            return False

    def _new_watts(self, parts: Sequence[Series], is_long: bool, is_complete: bool) -> Iterator[Series]:
        """Yield the home's watts at the times that are certain and have not been returned yet, if there are any."""
        if not any(len(part.time_ms) for part in parts):
            return
        home = self.home_power(parts)
        start = np.searchsorted(home.time_ms, self._returned_ms, "right")
        stop = len(home.time_ms)
        # A counter's power needs its next reading, and another series of a long table may still report at this time.
        latest_may_change = self.home_power.conversions[0].is_counter or (is_long and len(parts) > 1)
        if latest_may_change and not is_complete:
            stop -= 1
        if start >= stop:
            return
        new = home.rows(slice(start, stop))
        new = replace(new, values=self._filter(new.time_ms, new.values))
        self._returned_ms = int(new.time_ms[-1])
        if not new.is_blank:
            self._has_usable_reading = True
        yield new

    def _judge(self, scanner: Scanner, last: bool) -> bool:
        """Settle the home's columns, their units and the period, or return False to wait for more readings.

        More readings may clear up what is wrong, so an InputError is raised only once there are enough of them.
        """
        columns = scanner.columns()
        if scanner.is_long and not last and scanner.tally.rows < MIN_READINGS * len(columns):
            return False
        try:
            home_columns = roles.choose_home(columns, scanner.options)
        except InputError:
            rows_per_series = scanner.tally.rows // max(len(columns), 1)
            if last or rows_per_series >= MAX_READINGS:
                raise
            return False

        self._home_numbers = list(home_columns)
        self._reporting |= {number for number, series in self._waiting.items() if not series.is_blank}
        home_columns = {number: column for number, column in home_columns.items() if number in self._reporting}
        if all(column.is_export_or_generation for column in home_columns.values()):
            if last:
                raise InputError("it has no usable reading: all were blank or unreadable.")
            return False

        notes = table_notes(scanner)
        parts = []
        for number, column in home_columns.items():
            part = replace(_rising_runs(self._waiting[number])[-1], column=column)
            if scanner.logger.starts_hourly and self._returned_ms < 0:
                part = ordering.without_hourly_start(part, notes)
            parts.append(part)
        late_count = self._sequencers[next(iter(home_columns))].late_count
        home_power = self._judge_parts(parts, late_count, scanner.options, notes, last)
        if home_power is None:
            return False

        if scanner.logger.starts_hourly:
            self._waiting = dict(zip(home_columns, parts, strict=True))
        self._home_columns = home_columns
        self._home_power = home_power
        self._log.info("Reading %s, in %s.", home_power.balance, home_power.conversions[0])
        for note in notes + unused_notes(columns, used=list(home_columns), reasons={}):
            self._log.info(note)
        return True

    def _judge_parts(
        self, parts: Sequence[Series], late_count: int, options: Reading, notes: list[str], last: bool
    ) -> HomePower | None:
        """Settle how these parts become watts, or return None to wait for more readings."""
        meter = max(parts, key=usable_count)
        if late_count > max(2 * len(meter.values), MAX_READINGS):
            raise InputError("its times do not rise. A stream needs the oldest reading first.")
        if not last and needs_more_readings(meter):
            return None
        if usable_count(meter) == 0:
            raise InputError("it has no usable reading: all were 0 W or blank.")
        try:
            home_power = HomePower(parts, options, self._max_period_s, notes)
            # The balance learns from what it adds up, and will be given these readings again, so a copy is tried.
            home_power.check(deepcopy(home_power)(parts), options)
        except InputError:
            if last or usable_count(meter) >= MAX_READINGS:
                raise
            return None
        return home_power

    def _late_tally(self) -> Tally:
        """Count the late readings of the home's meter."""
        tally = Tally()
        if self._home_columns:
            sequencer = self._sequencers[next(iter(self._home_columns))]
            if sequencer.late_count:
                first_late = np.datetime64(sequencer.first_late_ms // 1000, "s")
                tally.add(LATE, sequencer.late_count, place=f"dated {first_late}Z")
        return tally

    def _log_losses(self, scanner: Scanner, last: bool) -> None:
        """Log each count of lost readings whenever it has doubled, because a stream may never end, and at the end."""

        def log(kind: Hashable, count: int, note: str) -> None:
            logged_count = self._logged_counts.get(kind, 0)
            if count >= 2 * logged_count or (last and count > logged_count):
                self._logged_counts[kind] = count
                self._log.warning("%s: %s", "In all" if last else "So far", note)

        for reason, count in self._filter.counts.items():
            if count:
                log(reason, count, self._filter.notes([reason])[0])
        if self._home_power:
            for note in self._home_power.balance.notes():
                log("unknown export", self._home_power.balance.unknown_export_count, note)
        series_tallies = [scanner.tally_of(number) for number in self._home_numbers]
        for tally in (scanner.tally, *series_tallies, self._late_tally()):
            for fault, count in tally.counts.items():
                log((tally.subject, fault), count, tally.note(fault))
