"""Goes through a table's rows, and sorts their readings into series: by column, or by the labels in each row."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from data_pipeline.errors import InputError
from data_pipeline.growing import GrowingArray
from data_pipeline.meters import headings, keys, loggers, notes, roles, zones
from data_pipeline.meters.cells import Cells
from data_pipeline.meters.headings import Column
from data_pipeline.meters.notes import Tally
from data_pipeline.meters.numbers import NumberParser, as_text, evident_decimal, matches
from data_pipeline.meters.options import Reading
from data_pipeline.meters.rows import Block, split_line
from data_pipeline.meters.series import Collector, Series
from data_pipeline.meters.time_columns import choose_times, joined

MAX_READINGS = 120_000_000
MAX_SERIES = 500
# A series of a long table is described by this many of its first cells.
_SURVEYED_CELLS = 1000
# This matches an empty row or an annotation, neither of which is a lost reading.
_REMARK = re.compile(r"[\s,;|\"'\[\]-]*$|[\" ]*(#|```|sep=)")
# `layout` gives this heading to a column that has none.
_UNNAMED = re.compile(r"column \d+")
_LABEL_SEPARATOR = "\0"


class _SeriesKey(NamedTuple):
    """What identifies a series of a long table: its rows' labels, joined, and the position of its column of values."""

    labels: str
    position: int


class Scanner:
    """Parses blocks of rows into series. A series' *number* is its index in `columns()`.

    In a wide table only the home's columns are parsed and, with `appliances`, those of the appliances. The series of a
    long table become known as their rows are added.

    Attributes:
        options: The user's options, together with those that the logger implies.
        zone: The time zone that the user or the time column's heading gives, if either does.
        positions: The columns that `add` needs: the times, then the values, and then a long table's keys.
        tally: The rows that were lost as a whole.
        cut_off: The line with which the logger said that it cut the export short, if it did.
    """

    def __init__(self, cells: Cells, options: Reading, appliances: bool = False) -> None:
        self.cells = cells
        self.logger = loggers.recognise(cells.headings)
        given_options = {name: value for name, value in vars(options).items() if value}
        self.options = replace(self.logger.implies, **given_options)
        self.tally = Tally()
        self.cut_off: str | None = None
        self._find_times()

        self._table_columns = self._describe_columns()
        electric_heads = [
            cells.head[position] for position, column in self._table_columns.items() if column.is_electric
        ]
        self._table_decimal = evident_decimal(electric_heads)
        self._keys = keys.find_keys(self._table_columns, cells.head, self.logger, self.options.column)

        self._collectors: dict[int, Collector] = {}
        self._wide_times_ms = GrowingArray(np.int64)
        self._long_times_ms: dict[int, GrowingArray] = defaultdict(lambda: GrowingArray(np.int64))
        self._long_numbers: dict[_SeriesKey, int] = {}
        self._long_columns: list[Column] = []
        if self._keys:
            self._value_positions = self._keys.values
            key_positions = self._keys.names + self._keys.unit
        else:
            self._value_positions = self._start_wide_series(appliances)
            key_positions = []
        self.positions = [*self._time_positions, *self._value_positions, *key_positions]

    @property
    def is_long(self) -> bool:
        """Whether each row names its series."""
        return self._keys is not None

    def _find_times(self) -> None:
        """Choose the columns of times, and settle their zone and the order of their dates."""
        cells, options = self.cells, self.options
        flagged_zone = zones.flagged_zone(options.timezone)
        times = choose_times(cells.headings, cells.head, self.logger, options.time_column, flagged_zone)
        self._time_positions = times.positions
        self.time_parser = times.parser
        self.time_heading = " + ".join(dict.fromkeys(cells.headings[position] for position in times.positions))
        self.zone = flagged_zone or zones.zone_in_heading(self.time_heading)
        if options.dates:
            self.time_parser.orders = (options.dates,)
        self.time_parser.settle_order(joined(block.columns) for block in cells.blocks(times.positions))

    def _describe_columns(self) -> dict[int, Column]:
        """Describe the columns by their positions, except the times and any with neither a heading nor a cell."""
        columns = {}
        for position, (heading, head) in enumerate(zip(self.cells.headings, self.cells.head, strict=True)):
            if position in self._time_positions:
                continue
            if _UNNAMED.fullmatch(heading) and not matches(as_text(head), ".").any():
                continue
            columns[position] = self.logger.correct(headings.describe_cells(heading, head))
        return columns

    def _start_collector(self, number: int, column: Column) -> None:
        parser = NumberParser(
            decimal=self.options.decimal,
            separator=self.cells.separator,
            unit=column.unit if column.unit_in_cells else None,
            table_decimal=self._table_decimal,
        )
        self._collectors[number] = Collector(column, parser)

    def _start_wide_series(self, appliances: bool) -> list[int]:
        """Start to collect the columns of a wide table that are needed, and return their positions."""
        columns = self.columns()
        wanted = list(roles.choose_home(columns, self.options))
        if appliances:
            wanted += [number for number, column in enumerate(columns) if column.is_appliance]
        for number in wanted:
            self._start_collector(number, columns[number])
        positions = list(self._table_columns)
        return [positions[number] for number in self._collectors]

    def columns(self) -> list[Column]:
        """Describe every series so far and, after them, the columns of a long table that hold no readings."""
        if self._keys is None:
            return list(self._table_columns.values())
        used = self._keys.names + self._keys.unit + self._keys.values
        unread = [column for position, column in self._table_columns.items() if position not in used]
        distinct_labels = {key.labels for key in self._long_numbers}
        if len(distinct_labels) == 1 and len(self._keys.values) > 1:
            # A label that every row has, such as the meter's own name, does not tell one column from another.
            return [self._table_columns[key.position] for key in self._long_numbers] + unread
        return self._long_columns + unread

    def add(self, block: Block) -> None:
        """Parse a block that holds the columns at `positions`."""
        first_value = len(self._time_positions)
        first_key = first_value + len(self._value_positions)
        values = block.columns[first_value:first_key]
        labels = block.columns[first_key:]

        time_ms, is_timed = self.time_parser(joined(block.columns[:first_value]))
        self._count_lost_rows(block, is_timed)
        if self.cells.is_json:
            # A line that has none of the wanted keys is some other message, and not a blank reading.
            has_key = [cells.is_valid().to_numpy(zero_copy_only=False) for cells in values]
            is_timed = is_timed & np.any(has_key, axis=0)
        rows = np.flatnonzero(is_timed)
        if self.is_long:
            self._add_long(block, time_ms, rows, values, labels)
        else:
            self._add_wide(block, time_ms, rows, values)

    def _count_lost_rows(self, block: Block, is_timed: np.ndarray) -> None:
        """Count the rows that have no readable time, unless they are empty, remarks or a repeated header."""
        self.tally.rows += int(is_timed.sum())
        crowded_rows = set(block.crowded)
        lost_rows = set(block.torn)
        for row in np.flatnonzero(~is_timed).tolist():
            line = block.lines[row]
            if not line:
                continue
            if line.lower().startswith(loggers.CUT_OFF):
                self.cut_off = line
            elif not (row in crowded_rows or _REMARK.match(line) or self._repeats_header(block, row)):
                lost_rows.add(row)
        for fault, rows in ((notes.NO_READING, lost_rows), (notes.CROWDED, crowded_rows)):
            if rows:
                self.tally.rows += len(rows)
                self.tally.add(fault, len(rows), block.place(min(rows)), block.lines[min(rows)])

    def _repeats_header(self, block: Block, row: int) -> bool:
        """Return whether a row repeats the header, as in exports that were joined. Another header is an error."""
        names = [name for name in split_line(block.lines[row], self.cells.separator) if name]
        time_heading = self.cells.headings[self._time_positions[0]]
        if time_heading not in names or len(names) < 2 or self.cells.is_json:
            return False
        expected = [heading for heading in self.cells.headings if not _UNNAMED.fullmatch(heading)]
        # A heading may have gained a unit from the line under the first header.
        if not all(heading.startswith(name) for heading, name in zip(expected, names, strict=False)):
            raise InputError(f"{block.place(row)} is a second header, with other columns. Split the file there.")
        return True

    def _add_wide(self, block: Block, time_ms: np.ndarray, rows: np.ndarray, values: Sequence[pa.Array]) -> None:
        if len(rows) < len(time_ms):
            time_ms = time_ms[rows]
            values = [cells.take(rows) for cells in values]
        self._wide_times_ms.extend(time_ms)
        for collector, cells in zip(self._collectors.values(), values, strict=True):
            collector.add(cells, block, rows)

    def _add_long(
        self,
        block: Block,
        time_ms: np.ndarray,
        rows: np.ndarray,
        values: Sequence[pa.Array],
        labels: Sequence[pa.Array],
    ) -> None:
        label_texts = [as_text(cells.take(rows)) for cells in labels]
        row_labels = pc.binary_join_element_wise(*label_texts, _LABEL_SEPARATOR).dictionary_encode()
        label_codes = row_labels.indices.to_numpy()
        for code, joined_labels in enumerate(row_labels.dictionary.to_pylist()):
            series_rows = rows[label_codes == code]
            for position, cells in zip(self._value_positions, values, strict=True):
                key = _SeriesKey(joined_labels, position)
                if key not in self._long_numbers:
                    self._start_long_series(key, cells.take(series_rows[:_SURVEYED_CELLS]))
                number = self._long_numbers[key]
                if number in self._collectors:
                    self._long_times_ms[number].extend(time_ms[series_rows])
                    self._collectors[number].add(cells.take(series_rows), block, series_rows)

    def _start_long_series(self, key: _SeriesKey, head: pa.Array) -> None:
        """Describe a series that a long table names for the first time, and collect it if it may be needed."""
        assert self._keys
        number = len(self._long_columns)
        if number >= MAX_SERIES * len(self._value_positions):
            raise InputError(f"its rows name more than {MAX_SERIES} series. Export the home's power alone.")
        labels = key.labels.split(_LABEL_SEPARATOR)
        heading = keys.series_heading(labels, self._keys, self.cells.headings[key.position])
        column = headings.describe_cells(heading, head)
        self._long_numbers[key] = number
        self._long_columns.append(column)

        may_be_flagged = self.options.column or self.options.export_column or self.options.generation_column
        # `columns()` may yet describe the series by its column's heading alone.
        has_electric_heading = self._table_columns[key.position].is_electric and len(self._value_positions) > 1
        if column.is_electric or may_be_flagged or has_electric_heading:
            self._start_collector(number, column)

    def tally_of(self, number: int) -> Tally:
        """Return the count of the cells that were left out of a series."""
        return self._collectors[number].tally

    def take(self) -> dict[int, Series]:
        """Return the readings that were added since the last call, by the numbers of their series."""
        wide_times_ms = self._wide_times_ms.take()
        series = {}
        for number, collector in self._collectors.items():
            time_ms = self._long_times_ms[number].take() if self.is_long else wide_times_ms
            series[number] = Series(collector.column, time_ms, collector.take())
        return series

    def read_all(self) -> dict[int, Series]:
        """Parse the whole table, and return its series by their numbers."""
        for block in self.cells.blocks(self.positions):
            self.add(block)
            if self.tally.rows * len(self._value_positions) > MAX_READINGS:
                raise InputError(f"it has more than {MAX_READINGS:,} readings. Split it into several files.")
        pa.default_memory_pool().release_unused()
        return self.take()
