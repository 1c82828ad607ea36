"""Reading and writing data frames as CSV and Parquet files.

pandas and Arrow are given open files. Given a name, they would take `file:runs/` for a URL and `~/` for a home folder.
"""

import os
from pathlib import Path

import pandas as pd
import pyarrow.parquet

from data_pipeline.errors import InputError
from data_pipeline.files import atomic, write_text

_GUARD = "'"
# A spreadsheet runs a cell that starts with one of these as a formula. The guard itself is among them, so that reading
# can always take exactly one guard off.
_NEEDS_GUARD = ("=", "+", "-", "@", "\t", "\r", _GUARD)
# These columns hold names, which stay text even if they look like numbers.
_NAME_COLUMNS = ("model", "appliance", "house", "term", "other")


def path_text(path: str | Path) -> str:
    """A path as text for a table or a page. The bytes of a name that is not UTF-8 are spelt out."""
    return os.fsencode(path).decode(errors="backslashreplace")


def guarded(text: str) -> str:
    """The text for a CSV cell, with an apostrophe in front if a spreadsheet would otherwise run it as a formula."""
    return _GUARD + text if text.startswith(_NEEDS_GUARD) else text


def csv_text(frame: pd.DataFrame) -> str:
    """The frame as CSV, without its index and with its text cells guarded."""
    text_columns = frame.select_dtypes(["str", "object", "category"]).astype("str")
    guarded_columns = {name: text_columns[name].map(guarded, na_action="ignore") for name in text_columns}
    return frame.assign(**guarded_columns).to_csv(index=False, lineterminator="\n")


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    """Write the frame as `csv_text` gives it. The file appears only once it is whole."""
    write_text(path, csv_text(frame))


def read_csv(path: Path) -> pd.DataFrame:
    """Read what `write_csv` wrote, and take the guards off. Only an empty cell is missing, so "NA" stays a name."""
    with path.open("rb") as file:
        frame = pd.read_csv(file, keep_default_na=False, na_values=[""], dtype=dict.fromkeys(_NAME_COLUMNS, "str"))
    unguarded_columns = {name: frame[name].str.removeprefix(_GUARD) for name in frame.select_dtypes("str")}
    return frame.assign(**unguarded_columns)


def write_parquet(path: Path, frame: pd.DataFrame) -> None:
    """Write the frame without its index. The file appears only once it is whole."""
    with atomic(path) as partial, partial.open("wb") as file:
        pyarrow.parquet.write_table(pyarrow.Table.from_pandas(frame, preserve_index=False), file)


def read_parquet(path: Path) -> pd.DataFrame:
    """Read what `write_parquet` wrote."""
    with path.open("rb") as file:
        try:
            return pyarrow.parquet.ParquetFile(file).read().to_pandas()
        except pyarrow.ArrowInvalid:
            raise InputError(f"{path} is damaged: it is not a whole Parquet file. Restore it from a copy.") from None
