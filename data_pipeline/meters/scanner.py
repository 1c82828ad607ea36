"""Goes through a table's rows, and sorts their readings into series: by column, or by the name in each row."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from data_pipeline.errors import InputError
from data_pipeline.growing import GrowingArray
from data_pipeline.meters import headings, keys, loggers, notes, roles, zones
from data_pipeline.meters.cells import Cells
from data_pipeline.meters.headings import Column
from data_pipeline.meters.notes import Tally
from data_pipeline.meters.numbers import Numbers, as_text, matches, shown_decimal
from data_pipeline.meters.options import Reading
from data_pipeline.meters.rows import Block, split_line
from data_pipeline.meters.series import Collector, Series
from data_pipeline.meters.time_columns import choose_times, joined

MAX_READINGS = 120_000_000
MAX_SERIES = 500
_SURVEYED_CELLS = 1000
# An empty row, or an annotation, is no lost reading.
_REMARK = re.compile(r"[\s,;|\"'\[\]-]*$|[\" ]*(#|```|sep=)")
_UNNAMED = re.compile(r"column \d+")


class Scanner:
    """Series are numbered by their place in `columns()`. A long table's are known once their rows have been added.

    In a wide table only the home's columns are parsed, and with `appliances` those of the appliances too.
    """

    def __init__(self, cells: Cells, options: Reading, appliances: bool = False) -> None:
        self.cells = cells
        self.logger = loggers.recognise(cells.headings)
        self.options = replace(self.logger.implies, **{name: flag for name, flag in vars(options).items() if flag})
        self.tally = Tally()
        self.cut_off: str | None = None
        self._find_times()
        self._described = {
            at: self.logger.correct(headings.describe_cells(heading, head))
            for at, (heading, head) in enumerate(zip(cells.headings, cells.head, strict=True))
            if at not in self._time_positions and (not _UNNAMED.fullmatch(heading) or matches(as_text(head), ".").any())
        }
        self._table_decimal = shown_decimal([cells.head[at] for at, c in self._described.items() if c.is_electric])
        self._keys = keys.find_keys(self._described, cells.head, self.logger, self.options.column)
        self._collectors: dict[int, Collector] = {}
        self._times_ms: dict[int, GrowingArray] = defaultdict(lambda: GrowingArray(np.int64))
        # The number and the description of each series of a long table, by its labels and its column's position.
        self._series: dict[tuple[str, int], tuple[int, Column]] = {}
        self._value_positions = self._keys.values if self._keys else self._choose_wide(appliances)
        key_positions = self._keys.names + self._keys.unit if self._keys else []
        self.positions = [*self._time_positions, *self._value_positions, *key_positions]

    @property
    def is_long(self) -> bool:
        return self._keys is not None

    def _find_times(self) -> None:
        cells, options = self.cells, self.options
        flagged_zone = zones.stated_zone("", options.timezone)
        times = choose_times(cells.headings, cells.head, self.logger, options.time_column, flagged_zone)
        self._time_positions, self.clock = times.positions, times.clock
        self.time_heading = " + ".join(dict.fromkeys(cells.headings[at] for at in times.positions))
        self.zone = zones.stated_zone(self.time_heading, options.timezone)
        if options.dates:
            self.clock.orders = (options.dates,)
        self.clock.settle_order(joined(block.columns) for block in cells.blocks(times.positions))

    def _collect(self, number: int, column: Column) -> None:
        cell_unit = column.unit if column.unit_in_cells else None
        parse = Numbers(self.options.decimal, self.cells.separator, cell_unit, self._table_decimal)
        self._collectors[number] = Collector(column, parse, Tally(column.heading))

    def _choose_wide(self, appliances: bool) -> list[int]:
        """Starts to collect the columns that are needed, and returns their positions."""
        columns, positions = self.columns(), list(self._described)
        wanted = list(roles.choose_home(columns, self.options))
        if appliances:
            wanted += [number for number, column in enumerate(columns) if column.is_appliance]
        for number in wanted:
            self._collect(number, columns[number])
        return [positions[number] for number in self._collectors]

    def columns(self) -> list[Column]:
        """Every series so far, and after them the columns of a long table that hold no readings."""
        if self._keys is None:
            return list(self._described.values())
        taken = self._keys.names + self._keys.unit + self._keys.values
        unread = [column for at, column in self._described.items() if at not in taken]
        if len({labels for labels, _ in self._series}) == 1 and len(self._keys.values) > 1:
            # A name that every row has, such as the meter's own, tells no column from another.
            return [self._described[at] for _, at in self._series] + unread
        return [column for _, column in self._series.values()] + unread

    def add(self, block: Block) -> None:
        """`block` holds the columns at `positions`."""
        first_value = len(self._time_positions)
        first_key = first_value + len(self._value_positions)
        values, labels = block.columns[first_value:first_key], block.columns[first_key:]
        time_ms, is_timed = self.clock(joined(block.columns[:first_value]))
        self._count_lost_lines(block, is_timed)
        if self.cells.is_json:
            is_timed = is_timed & np.any([cells.is_valid().to_numpy(zero_copy_only=False) for cells in values], axis=0)
        rows = np.flatnonzero(is_timed)
        if labels:
            self._add_long(block, time_ms, rows, values, labels)
            return
        is_whole = len(rows) == len(time_ms)
        self._times_ms[0].extend(time_ms if is_whole else time_ms[rows])
        for collector, cells in zip(self._collectors.values(), values, strict=True):
            collector.add(cells if is_whole else cells.take(rows), block, rows)

    def _count_lost_lines(self, block: Block, is_timed: np.ndarray) -> None:
        self.tally.rows += int(is_timed.sum())
        crowded, lost = set(block.crowded), set(block.torn)
        untimed = np.flatnonzero(~is_timed).tolist()
        for row in untimed:
            line = block.lines[row]
            if not line:
                continue
            if line.lower().startswith(loggers.CUT_OFF):
                self.cut_off = line[:60]
            elif not (row in crowded or _REMARK.match(line) or self._is_header(block, row)):
                lost.add(row)
        for fault, rows in ((notes.NO_READING, lost), (notes.CROWDED, crowded)):
            if rows:
                self.tally.rows += len(rows)
                self.tally.add(fault, len(rows), block.place(min(rows)), block.lines[min(rows)])

    def _is_header(self, block: Block, row: int) -> bool:
        """Exports that were joined repeat their header. It has to be the same one."""
        names = [name for name in split_line(block.lines[row], self.cells.separator) if name]
        if self.cells.headings[self._time_positions[0]] not in names or len(names) < 2 or self.cells.is_json:
            return False
        known = [heading for heading in self.cells.headings if not _UNNAMED.fullmatch(heading)]
        if not all(heading.startswith(name) for heading, name in zip(known, names, strict=False)):
            raise InputError(f"{block.place(row)} is a second header, with other columns. Split the file there.")
        return True

    def _add_long(
        self,
        block: Block,
        time_ms: np.ndarray,
        rows: np.ndarray,
        values: Sequence[pa.Array],
        labels: Sequence[pa.Array],
    ) -> None:
        names = pc.binary_join_element_wise(*(as_text(cells.take(rows)) for cells in labels), "\0").dictionary_encode()
        codes = names.indices.to_numpy()
        for code, name in enumerate(names.dictionary.to_pylist()):
            series_rows = rows[codes == code]
            for at, column in zip(self._value_positions, values, strict=True):
                if (name, at) not in self._series:
                    self._start_series(name, at, column.take(series_rows[:_SURVEYED_CELLS]))
                number, _ = self._series[name, at]
                if number in self._collectors:
                    self._times_ms[number].extend(time_ms[series_rows])
                    self._collectors[number].add(column.take(series_rows), block, series_rows)

    def _start_series(self, name: str, at: int, head: pa.Array) -> None:
        assert self._keys
        number = len(self._series)
        if number >= MAX_SERIES * len(self._value_positions):
            raise InputError(f"its rows name more than {MAX_SERIES} series. Export the home's power alone.")
        column = headings.describe_cells(
            keys.series_heading(name.split("\0"), self._keys, self.cells.headings[at]), head
        )
        self._series[name, at] = number, column
        is_flagged = self.options.column or self.options.export_column or self.options.generation_column
        if column.is_electric or is_flagged or (self._described[at].is_electric and len(self._value_positions) > 1):
            self._collect(number, column)

    def tally_of(self, number: int) -> Tally:
        return self._collectors[number].tally

    def take(self) -> dict[int, Series]:
        """The readings that were added since the last call."""
        shared_ms = None if self.is_long else self._times_ms[0].take()
        return {
            number: Series(c.column, self._times_ms[number].take() if shared_ms is None else shared_ms, c.take())
            for number, c in self._collectors.items()
        }

    def read_all(self) -> dict[int, Series]:
        for block in self.cells.blocks(self.positions):
            self.add(block)
            if self.tally.rows * len(self._value_positions) > MAX_READINGS:
                raise InputError(f"it has more than {MAX_READINGS:,} readings. Split it into several files.")
        pa.default_memory_pool().release_unused()
        return self.take()
