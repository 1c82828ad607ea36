"""A table as named series of raw readings, and which of them are the whole home's."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from data_pipeline.appliances import canonical
from data_pipeline.errors import InputError
from data_pipeline.meters import times
from data_pipeline.meters.cells import Cells
from data_pipeline.meters.loggers import Logger, matching
from data_pipeline.meters.numbers import Numbers, holds_numbers, split_unit
from data_pipeline.meters.options import Reading

MAX_READINGS = 120_000_000
MAX_SERIES = 500
# Far past any real reading, and still safe to add up in single precision.
_ABSURD = 1e20
_TIME_NAMES = ("unix", "timestamp", "datetime", "date_time", "time")
AGGREGATES = ("aggregate", "mains", "main")
# Other quantities, which say so in their name or their unit, and bookkeeping.
_NOT_READINGS = re.compile(
    r"|index|id|row|no|nr|unnamed_\d+|index_level_\d|issues"
    r"|(.*_)?(volt(age|s)?|v|amps?|amperes?|hz|frequency|temp(erature)?|humidity|pf|factor|reactive|k?varh?|k?va"
    r"|cost|price|tariff|rssi|battery|spannung)(_.*)?|(.*_)?current(_(a|l\d))?"
)
_NOT_THE_HOME = re.compile(r"(.*_)?(solar|pv|export|exported|production|generation|returned)(_.*)?")
_PHASE = re.compile(r"(?:^|(?<=_))(?:l|phase_?|leg_?|mains?_?)([123abc])(?=_|$)")


@dataclass(frozen=True)
class Series:
    """Readings in the order of the rows. Series of one wide table share `time_ms`."""

    name: str
    time_ms: np.ndarray
    values: np.ndarray
    unit: str | None
    in_cells: bool = False


def plain_name(heading: str) -> str:
    return canonical(split_unit(heading)[0]) or canonical(heading)


def listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:60]) for name in names[:12]) + ", ..." * (len(names) > 12)


def _named(names: Sequence[str], wanted: str, flag: str) -> int:
    for same in (str, str.lower, plain_name):
        if len(found := [at for at, name in enumerate(names) if same(name) == same(wanted)]) == 1:
            return found[0]
    raise InputError(f"{flag} {wanted} names no one column. Choose from: {listed(names)}.")


def _looks(cells: pa.Array, pattern: str) -> bool:
    if pa.types.is_nested(cells.type):
        return False
    return (pc.mean(pc.match_substring_regex(cells.cast(pa.string()), f"^({pattern})$")).as_py() or 0) > 0.5


def time_columns(cells: Cells, logger: Logger, options: Reading) -> list[int]:
    """The column of times, or a column of dates and one of clock times."""
    if options.time_column:
        return [_named(cells.headings, options.time_column, "--time-column")]
    if own := matching(logger.time, cells.headings):
        return own[:1]
    found = [at for at, head in enumerate(cells.head) if _looks(head, times.TIME_LIKE)]
    dates = [at for at in found if _looks(cells.head[at], times.DATE)]
    clocks = [at for at, head in enumerate(cells.head) if _looks(head, r"\d\d?:\d\d(:[\d.,]+)?( ?[AaPp][Mm])?")]
    if found == dates and dates and clocks:
        return [dates[0], clocks[0]]
    found = [at for at in found if at not in dates]
    names = {canonical(cells.headings[at]): at for at in found}
    chosen = [names[name] for name in _TIME_NAMES if name in names][:1] or found
    starts = [at for at in chosen if re.search("start|from|begin", cells.headings[at], re.IGNORECASE)]
    if len(chosen := starts or chosen) != 1:
        what = f"{listed([cells.headings[at] for at in chosen])} all hold times" if chosen else "no column holds times"
        raise InputError(f"{what}. Name the right one with --time-column.")
    return chosen


def mains(names: Sequence[str], options: Reading) -> list[int]:
    """The names to add up: those asked for, the aggregate, a set of phases, or the only candidate."""
    if options.column:
        return list(dict.fromkeys(_named(names, wanted, "--column") for wanted in options.column))
    plain = {at: plain_name(name) for at, name in enumerate(names)}
    plain = {at: name for at, name in plain.items() if not _NOT_READINGS.fullmatch(name) or len(names) == 1}
    if len(whole := [at for at, name in plain.items() if name in AGGREGATES]) == 1:
        return whole
    phases = {match[1] for name in plain.values() if (match := _PHASE.search(name))}
    alike = len({_PHASE.sub("", name) for name in plain.values()}) == 1
    lone = len(plain) == 1 and not _NOT_THE_HOME.fullmatch("".join(plain.values()))
    if lone or (alike and len(phases) == len(plain) > 1):
        return list(plain)
    which = "more than one column" if len(plain) > 1 else "no column"
    raise InputError(
        f"{which} looks like the whole home's power, of {listed(names) or 'none with numbers'}. "
        "Name it with --column, or name several to add them up."
    )


def value_columns(cells: Cells, taken: Sequence[int]) -> list[int]:
    return [
        at
        for at, head in enumerate(cells.head)
        if at not in taken and canonical(cells.headings[at]) not in (*_TIME_NAMES, "date") and holds_numbers(head)
    ]


def _timed(parts: list[pa.Array], cells: Cells) -> tuple[pa.Array, pa.Array]:
    """The time cells, and which rows have one. A row of words is a repeated header, a total or a remark."""
    text = parts[0] if len(parts) == 1 else pc.binary_join_element_wise(*(p.cast(pa.string()) for p in parts), " ")
    if not (pa.types.is_string(text.type) or pa.types.is_large_string(text.type)):
        return text, pc.invert(text.is_null(nan_is_null=True))
    timed = pc.match_substring_regex(text, r"^(\w+\.?,? ){0,2}\d[\d:/.-]|^\d|^\w+ \d").fill_null(False)
    if words := set(text.filter(pc.invert(timed)).drop_null().unique()[:100].to_pylist()) - {"", " ", *cells.headings}:
        cells.skipped.update(word[:60] for word in words if not re.match(r"dateTime|true|false", word))
    return text, timed


def read_wide(
    cells: Cells, time: list[int], positions: Sequence[int], options: Reading, keys: Sequence[int] = ()
) -> tuple[list[Series], bool]:
    """A series for each position, and whether their times are zoned. With `keys`, one for each name in those."""
    clock, total = times.Clock(options.dates), 0
    readers: dict[str | int, Numbers] = {}
    values: dict[str | int, list[np.ndarray]] = {}
    owners: list[np.ndarray] = []
    for block in cells.blocks([*time, *positions, *keys]):
        text, timed = _timed(block[: len(time)], cells)
        text, *block = (column.filter(timed) for column in [text, *block[len(time) :]])
        clock.add(text)
        if (total := total + len(text) * len(positions)) > MAX_READINGS:
            raise InputError(f"it has more than {MAX_READINGS:,} readings. Split it into several files.")
        parts = _by_name(block[0], block[1:], values, owners) if keys else dict(zip(positions, block, strict=True))
        for key, column in parts.items():
            reader = readers.setdefault(key, Numbers(options.decimal, cells.separator))
            values.setdefault(key, []).append(_narrowed(_read(reader, column, key)))
    time_ms, found = clock.times(), []
    pa.default_memory_pool().release_unused()
    owner = np.concatenate(owners) if keys and len(values) > 1 else None
    for number, key in enumerate(list(values)):
        name = key if isinstance(key, str) else cells.headings[key]
        stated = split_unit(name)[1] or (split_unit(cells.headings[positions[0]])[1] if keys else None)
        own_ms = time_ms if owner is None else time_ms[owner == number]
        own = _cell_unit(name, readers[key])
        found.append(Series(name, own_ms, np.concatenate(values.pop(key)), own or stated, bool(own)))
    return found, bool(clock.zoned)


def _read(reader: Numbers, column: pa.Array, key: str | int) -> np.ndarray:
    """Beside the power, a table of entities may hold states that are words, such as `on`."""
    if isinstance(key, str) and not holds_numbers(column[:1000]):
        return np.full(len(column), np.nan)
    return np.clip(reader(column), -_ABSURD, _ABSURD)


def _narrowed(values: np.ndarray) -> np.ndarray:
    """Single precision, which halves the memory, unless the numbers may be a counter's."""
    return values.astype(np.float32) if (values[1:] < values[:-1]).sum() > len(values) / 10 else values


def _by_name(
    readings: pa.Array, keys: list[pa.Array], seen: dict[str | int, list[np.ndarray]], owners: list[np.ndarray]
) -> dict[str | int, pa.Array]:
    """Each name's readings. `owners` gets each row's place among the names seen."""
    names = pc.binary_join_element_wise(*(key.cast(pa.string()).fill_null("") for key in keys), " ").dictionary_encode()
    found, codes = names.dictionary.to_pylist(), names.indices.to_numpy()
    order = list(dict.fromkeys([*seen, *found]))
    if len(order) > MAX_SERIES:
        raise InputError(f"its rows name more than {MAX_SERIES} series. Export the home's power alone.")
    owners.append(np.array([order.index(name) for name in found], np.int16)[codes])
    return {name: readings.filter(codes == code) for code, name in enumerate(found)}


def _cell_unit(name: str, reader: Numbers) -> str | None:
    if len(reader.units) > 1:
        raise InputError(f"the cells of {name!r} mix units, or only some state one. Write them all one way.")
    return next(iter(reader.units), None)


def read_series(
    cells: Cells, logger: Logger, options: Reading, choose: Callable[[Sequence[str]], list[int]]
) -> tuple[list[Series], bool]:
    """The series that `choose` picks from the table's columns or, where rows name their series, from those."""
    time = time_columns(cells, logger, options)
    numeric = matching(logger.mains, cells.headings) or value_columns(cells, time)
    keys = [at for at in matching(logger.series, cells.headings) if at not in time]
    others = [at for at in numeric if at not in keys]
    # A name that never changes, beside several columns of readings, is a remark.
    if not (keys and others) or (len(others) > 1 and all(len(cells.head[at].unique()) == 1 for at in keys)):
        numeric = value_columns(cells, time)
        return read_wide(cells, time, [numeric[at] for at in choose([cells.headings[at] for at in numeric])], options)
    headings = [cells.headings[at] for at in others]
    by_column = [name for name in options.column if name in headings]
    column = others[mains(headings, replace(options, column=tuple(by_column[:1])))[0]]
    found, zoned = read_wide(cells, time, [column], options, keys)
    found = [series for series in found if not np.isnan(series.values).all()]
    return (found if by_column and len(found) == 1 else [found[at] for at in choose([s.name for s in found])]), zoned
