"""A table whose lines are still arriving, read by the same steps as a file, in constant memory."""

import logging
from collections.abc import Hashable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from data_pipeline.errors import InputError
from data_pipeline.meters import cells, roles, timeline, zones
from data_pipeline.meters.home_power import HomePower, table_notes, unused_notes
from data_pipeline.meters.notes import LATE, Tally
from data_pipeline.meters.options import Reading
from data_pipeline.meters.scanner import Scanner
from data_pipeline.meters.sequencer import Sequencer
from data_pipeline.meters.series import Series
from data_pipeline.meters.text import Lines
from data_pipeline.meters.times import HAS_TIME
from data_pipeline.reading_filter import ReadingFilter

# The table is first judged on this many readings, and on up to PATIENCE where those leave a doubt.
FIRST_READINGS = 6
PATIENCE = 30
# No more than this many readings are kept while all of them are 0 W or blank.
_MAX_WAITING = 100_000
# A logger that writes in bursts can start with steps in this range, though it is faster on the whole.
_DOUBTFUL_STEPS_S = (10, 20)


def _rising_runs(series: Series) -> list[Series]:
    """The series, cut wherever its clock was set back."""
    cuts = np.flatnonzero(np.diff(series.time_ms) <= 0) + 1
    return [series.rows(slice(first, end)) for first, end in zip([0, *cuts], [*cuts, None], strict=True)]


def _leaves_doubt(meter: Series) -> bool:
    steps_s = timeline.steps_s(meter.time_ms)
    changes = np.diff(meter.values)
    could_be_counter = (changes > 0).any() and not (changes < 0).any() and meter.column.quantity != "power"
    could_be_bursts = _DOUBTFUL_STEPS_S[0] < np.median(steps_s) <= _DOUBTFUL_STEPS_S[1]
    return bool(could_be_counter or could_be_bursts or not timeline.is_regular(steps_s))


class LiveTable:
    """`home_power` is set before the first readings are returned. A file's notes go to `log`."""

    def __init__(self, options: Reading, max_period_s: float, log: logging.Logger) -> None:
        timeline.check_hold(options.hold_s)
        self._log = log
        self._filter = ReadingFilter()
        self._has_usable = False
        self._told: dict[Hashable, int] = {}
        self._options, self._max_period_s = options, max_period_s
        self._flagged_zone = zones.stated_zone("", options.timezone)
        self._home_power: HomePower | None = None
        self._chosen: roles.Chosen = {}
        self._counted: list[int] = []
        self._sequencers: dict[int, Sequencer] = {}
        # Until the table is judged, all readings wait here. After that the last two do, which the next ones may need.
        self._waiting: dict[int, Series] = {}
        self._reported: set[int] = set()
        self._returned_ms = -1

    @property
    def home_power(self) -> HomePower:
        assert self._home_power
        return self._home_power

    def _tell_counts(self, scanner: Scanner, last: bool) -> None:
        """A stream may never end, so each count of what was left out is told whenever it doubles, and at the end."""
        late = Tally()
        for sequencer in [self._sequencers[number] for number in self._chosen][:1]:
            if sequencer.late:
                late.add(LATE, sequencer.late, f"dated {np.datetime64(sequencer.first_late_ms // 1000, 's')}Z")
        counts: dict[Hashable, tuple[int, str]] = {
            fault: (count, self._filter.notes([fault])[0]) for fault, count in self._filter.counts.items() if count
        }
        for note in self._home_power.balance.notes() if self._home_power else ():
            counts["unknown export"] = self.home_power.balance.unknown, note
        for tally in (scanner.tally, *map(scanner.tally_of, self._counted), late):
            counts |= {(tally.subject, fault): (count, tally.note(fault)) for fault, count in tally.counts.items()}
        for key, (count, note) in counts.items():
            told = self._told.get(key, 0)
            if count >= 2 * told or (last and count > told):
                self._told[key] = count
                self._log.warning("%s: %s", "In all" if last else "So far", note)

    def read(self, pieces: Iterable[Lines]) -> Iterator[Series]:
        """The home's watts, a piece at a time. Times rise, unless the clock was set back between two pieces."""
        pieces = iter(pieces)
        scanner, first_pieces = self._open(pieces)
        for source in (first_pieces, pieces):
            for piece in source:
                assert scanner.cells.layout
                rows = piece.from_line(scanner.cells.layout.first_row)
                if rows.count:
                    scanner.add(scanner.cells.layout.split(rows, scanner.positions))
                yield from self._advance(scanner, last=False)
                self._tell_counts(scanner, last=False)
        yield from self._advance(scanner, last=True)
        self._tell_counts(scanner, last=True)
        if not self._has_usable:
            raise InputError("it had no usable reading.")

    def _open(self, pieces: Iterator[Lines]) -> tuple[Scanner, list[Lines]]:
        """Waits for enough lines to show the table's layout. A stream of JSON may start with other messages."""
        seen: list[Lines] = []
        timed = 0
        while True:
            piece = next(pieces, None)
            if piece:
                seen.append(piece)
                timed += sum(bool(HAS_TIME.search(line)) for line in piece.split())
            has_waited = piece is None or timed > PATIENCE or piece.first + piece.count > 3 * PATIENCE
            if timed < FIRST_READINGS and not has_waited:
                continue
            if not seen:
                raise InputError("it held no reading. Write lines such as 2015-01-08T15:00:00Z,557.3")
            whole = [Lines(1, sum(lines.count for lines in seen), "".join(lines.text for lines in seen))]
            try:
                return Scanner(cells.from_text(whole.copy, self._flagged_zone), self._options), whole
            except InputError:
                if has_waited or "{" not in whole[0].text:
                    raise

    def _advance(self, scanner: Scanner, last: bool) -> Iterator[Series]:
        arrived = scanner.take()
        if self._home_power and self._has_new_part(scanner, arrived):
            self._home_power = None
        for number, series in arrived.items():
            if self._home_power and number not in self._chosen:
                continue
            sequencer = self._sequencers.setdefault(number, Sequencer(None if scanner.clock.zoned else scanner.zone))
            certain = sequencer(series, last)
            self._waiting[number] = self._waiting[number].then(certain) if number in self._waiting else certain
        if self._home_power is None and not self._judge(scanner, last):
            self._waiting = {number: s.rows(slice(-_MAX_WAITING, None)) for number, s in self._waiting.items()}
            return
        runs = list(zip_longest(*(_rising_runs(self._waiting[number]) for number in self._chosen)))
        for place, run in enumerate(runs):
            waiting = [self._waiting[number].rows(slice(0)) for number in self._chosen]
            parts = [part or nothing for part, nothing in zip(run, waiting, strict=True)]
            if place:
                self._returned_ms = -1
            yield from self._new_watts(parts, scanner.is_long, is_complete=last or place < len(runs) - 1)
        self._waiting = {number: part.rows(slice(-2, None)) for number, part in zip(self._chosen, parts, strict=True)}

    def _has_new_part(self, scanner: Scanner, arrived: dict[int, Series]) -> bool:
        """Whether a part of the home's use that was silent has started to report, as an inverter does at dawn."""
        reporting = {number for number in arrived.keys() - self._reported if not np.isnan(arrived[number].values).all()}
        self._reported |= reporting
        try:
            return bool(reporting and reporting & roles.choose_home(scanner.columns(), scanner.options).keys())
        except InputError:
            return False

    def _new_watts(self, parts: Sequence[Series], is_long: bool, is_complete: bool) -> Iterator[Series]:
        if not any(len(part.time_ms) for part in parts):
            return
        home = self.home_power(parts)
        # A counter's power needs its next reading, and another series may still report at the latest time.
        is_open = self.home_power.conversions[0].is_counter or (len(parts) > 1 and is_long)
        end = len(home.time_ms) - (is_open and not is_complete)
        new = home.rows(slice(np.searchsorted(home.time_ms, self._returned_ms, "right"), max(end, 0)))
        if len(new.time_ms):
            self._returned_ms = int(new.time_ms[-1])
            kept_w = self._filter(new.time_ms, new.values)
            self._has_usable = self._has_usable or not np.isnan(kept_w).all()
            yield replace(new, values=kept_w)

    def _judge(self, scanner: Scanner, last: bool) -> bool:
        """Settles the columns, their units and the period, or returns False to wait for more readings."""
        columns = scanner.columns()
        if scanner.is_long and not last and scanner.tally.rows < FIRST_READINGS * len(columns):
            return False
        usable = scanner.tally.rows // max(len(columns), 1)
        try:
            chosen = roles.choose_home(columns, scanner.options)
            self._counted = list(chosen)
            self._reported |= {number for number, s in self._waiting.items() if not np.isnan(s.values).all()}
            if all(column.is_offset or number not in self._reported for number, column in chosen.items()):
                usable = 0
                raise InputError("it has no usable reading: all were blank or unreadable.")
            chosen = {number: column for number, column in chosen.items() if number in self._reported}
            parts = [replace(_rising_runs(self._waiting[n])[-1], column=column) for n, column in chosen.items()]
            notes = table_notes(scanner)
            if scanner.logger.hourly_head and self._returned_ms < 0:
                parts = [timeline.without_hourly_head(part, notes) for part in parts]
            meter = max(parts, key=lambda part: np.count_nonzero(np.nan_to_num(part.values)))
            usable = int(np.count_nonzero(np.nan_to_num(meter.values)))
            if self._sequencers[next(iter(chosen))].late > max(2 * len(meter.values), PATIENCE):
                usable = PATIENCE
                raise InputError("its times do not rise. A stream needs the oldest reading first.")
            if not last and (usable < FIRST_READINGS or (usable < PATIENCE and _leaves_doubt(meter))):
                return False
            if not usable:
                raise InputError("it has no usable reading: all were 0 W or blank.")
            home_power = HomePower(parts, scanner.options, self._max_period_s, notes)
            # The balance learns from what it adds up, and will be given these readings again.
            home_power.check(deepcopy(home_power)(parts), scanner.options)
        except InputError:
            if last or usable >= PATIENCE:
                raise
            return False
        if scanner.logger.hourly_head:
            self._waiting = dict(zip(chosen, parts, strict=True))
        self._chosen, self._home_power = chosen, home_power
        self._log.info("Reading %s, in %s.", home_power.balance, home_power.conversions[0])
        for note in notes + unused_notes(columns, list(chosen)):
            self._log.info(note)
        return True
