"""A CSV file, a Parquet file or a DataFrame as headings and blocks of columns."""

import bz2
import codecs
import csv
import gzip
import io
import lzma
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from data_pipeline.errors import InputError
from data_pipeline.files import MAX_LINE_CHARACTERS, bounded_lines
from data_pipeline.meters.times import TIME_LIKE

MAX_COLUMNS = 2000
HEAD_LINES = 2000
_BLOCK_ROWS = 1 << 18
_HAS_TIME = re.compile(r"\d:\d\d|\d\d\.\d\d\.\d\d|(?<![\d.])\d{9}")
_SEPARATORS = ";\t|,"


@dataclass(frozen=True)
class Cells:
    """`blocks(positions)` reads those columns. `skipped` gathers the lines that it finds to be no rows."""

    headings: list[str]
    head: list[pa.Array]
    blocks: Callable[[Sequence[int]], Iterator[list[pa.Array]]]
    separator: str = ","
    skipped: Counter[str] = field(default_factory=Counter)


def _zipped(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX") and not name.endswith("/")]
        if len(names) != 1:
            raise InputError(f"the archive holds {len(names)} files. Unpack it, and name the one with the readings.")
        return archive.open(names[0])


_OPENERS: dict[str, Callable[[Path], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _zipped}
SUFFIXES = (".csv", ".parquet", *(f".csv{suffix}" for suffix in _OPENERS))


def _bytes(path: Path) -> IO[bytes]:
    return _OPENERS.get(path.suffix.lower(), partial(Path.open, mode="rb"))(path)


def _separator(dated: list[str]) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    # Quoted cells are blanked: their contents mislead the sniffer, and long ones slow it.
    sample = "\n".join(re.sub(r'"[^"]*"|\'', "x", line)[:2000] for line in dated[-40:])
    try:
        return sniffer.sniff(sample, _SEPARATORS).delimiter
    except csv.Error:
        raise InputError(
            f"rows such as {dated[-1][:60]!r} are not split evenly by commas, semicolons, tabs or bars. "
            "If numbers hold commas, save the file with semicolons."
        ) from None


def _is_row(cells: list[str]) -> bool:
    timed = [bool(re.fullmatch(TIME_LIKE, cell)) for cell in cells]
    return any(timed) and len(cells) > 1 and not cells[0].startswith("#")


def _first_row(rows: list[list[str]]) -> int:
    """Title lines may hold a date too, so the table starts after the last line of words above its readings."""
    timed = [number for number, cells in enumerate(rows) if _is_row(cells)]
    if not timed:
        raise InputError(f"there is no row with a time and a reading in its first {HEAD_LINES:,} lines.")
    width = Counter(len(rows[number]) for number in timed).most_common(1)[0][0]
    titles = (n for n in timed[:50] if any(_is_header(cells, width) for cells in rows[n + 1 : 50]))
    worded = [n for n in titles if not any(re.fullmatch(r"-?\d{1,8}([.,]\d+)?\s*\w{0,3}", cell) for cell in rows[n])]
    return next(number for number in timed if number not in worded or number == timed[-1])


def _is_header(cells: list[str], width: int) -> bool:
    return len(cells) >= width - 1 and sum(map(bool, cells)) > 1 and not any(re.match(r"[\d#]", c) for c in cells[:1])


def _csv_blocks(
    path: Path, separator: str, first: int, width: int, skipped: Counter[str], positions: Sequence[int]
) -> Iterator[list[pa.Array]]:
    crowded: list[str] = []

    def odd_row(row: Any) -> str:
        text = row.text.strip(separator + ' "')
        if row.actual_columns > width and _HAS_TIME.search(text) and not text.startswith("#"):
            crowded.append(text)
        elif text and not text.startswith("#"):
            skipped[text[:60] if len(skipped) < 100 else "..."] += 1
        return "error" if crowded else "skip"

    names = [str(at) for at in range(width)]
    wanted = [str(at) for at in dict.fromkeys(positions)]
    try:
        with _bytes(path) as file:
            for block in pyarrow.csv.open_csv(
                codecs.EncodedFile(file, "utf-8", errors="replace"),
                pyarrow.csv.ReadOptions(
                    skip_rows=first, column_names=names, block_size=40 * MAX_LINE_CHARACTERS, use_threads=False
                ),
                pyarrow.csv.ParseOptions(delimiter=separator, invalid_row_handler=odd_row),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(wanted, pa.string()), include_columns=wanted),
            ):
                yield [pc.utf8_trim(block[str(at)], ' "\xa0') for at in positions]
    except pa.ArrowInvalid:
        if crowded:
            raise InputError(f"the row {crowded[0][:60]!r} has more than the {width} cells of the others.") from None
        raise


def _from_csv(path: Path) -> Cells:
    with io.TextIOWrapper(_bytes(path), encoding="utf-8-sig", errors="replace") as file:
        lines = list(islice(bounded_lines(file), HEAD_LINES))
    dated = [line for line in lines if _HAS_TIME.search(line)]
    if not dated:
        raise InputError(
            f"there is no row with a time of day, up to {(lines or [''])[-1][:60]!r}. Readings need times such as "
            "2015-01-08 15:00:00, or plain Unix seconds, at least once a minute. "
            "A spreadsheet's day numbers will not do."
        )
    separator = _separator(dated)
    rows = [[cell.strip(' "\xa0') for cell in next(csv.reader([line], delimiter=separator), [])] for line in lines]
    first = _first_row(rows)
    width = Counter(len(cells) for cells in rows[first:] if _is_row(cells)).most_common(1)[0][0]
    if width > MAX_COLUMNS:
        raise InputError(f"it has {width:,} columns. The limit is {MAX_COLUMNS:,}.")
    body = [cells for cells in rows[first:] if len(cells) == width and _is_row(cells)]
    head = list(zip(*body, strict=True))
    numbered = [f"column {at}" * any(column) for at, column in enumerate(head, 1)]
    headings = _headings([cells for cells in rows[:first] if any(cells)], width) or numbered
    skipped: Counter[str] = Counter()
    blocks = partial(_csv_blocks, path, separator, first, width, skipped)
    return Cells(headings, [pa.array(column) for column in head], blocks, separator, skipped)


def _headings(above: list[list[str]], width: int) -> list[str]:
    """The nearest line of names above the rows. A line of units under it joins it."""
    units = [""] * width
    if len(above) > 1 and len(above[-2]) >= width and _is_units(above[-1]) and sum(map(bool, above[-2])) > 1:
        *above, units = above
    named = [cells for cells in above if sum(map(bool, cells)) > 1 and not re.match(r"#\w+$|sep=", cells[0])]
    if not named:
        return []
    if len(named[-1]) < width and len(named[-1]) == 2:
        raise InputError(
            f"the header has 2 cells and the rows have {width}. If numbers hold commas, save it with semicolons."
        )
    names, units = ([*cells, *[""] * width][:width] for cells in (named[-1], units))
    return [
        f"{name} ({unit})" if unit.strip("-") else name.lstrip("# ") for name, unit in zip(names, units, strict=True)
    ]


def _is_units(cells: list[str]) -> bool:
    wordless = not re.search(r"\w", "".join(cells))
    return wordless or any(re.fullmatch(r"\W*k?Wh?\W*", cell, re.IGNORECASE) for cell in cells)


def _typed(batches: Callable[[], Iterator[pa.RecordBatch]]) -> Cells:
    def blocks(positions: Sequence[int]) -> Iterator[list[pa.Array]]:
        for batch in batches():
            columns = [batch.column(at) for at in positions]
            yield [c.dictionary_decode() if pa.types.is_dictionary(c.type) else c for c in columns]

    first = next(batches(), None)
    if first is None or not len(first):
        raise InputError("it has no rows.")
    return Cells(first.schema.names, [c[:HEAD_LINES] for c in next(blocks(range(first.num_columns)))], blocks)


def open_cells(source: Path | pd.DataFrame | pd.Series) -> Cells:
    if isinstance(source, pd.DataFrame | pd.Series):
        frame = pd.DataFrame(source).rename(columns=str)
        table = pa.Table.from_pandas(frame.reset_index(drop=isinstance(frame.index, pd.RangeIndex)))
        return _typed(lambda: iter(table.to_batches(_BLOCK_ROWS)))
    if not source.is_file():
        raise InputError("there is no such file.")
    if source.suffix.lower() in (".xls", ".xlsx", ".ods"):
        raise InputError("this is a spreadsheet's own format. Save it as CSV.")
    if source.suffix.lower() in (".parquet", ".pq"):
        return _typed(lambda: pyarrow.parquet.ParquetFile(source).iter_batches(_BLOCK_ROWS))
    return _from_csv(source)
