"""Tables on disk. In CSV, users' text stays text.

pandas and Arrow are given open files. Given a name, they would take `file:runs/` for a URL and `~/` for a home folder.
"""

import os
from pathlib import Path

import pandas as pd
import pyarrow.parquet

from data_pipeline.errors import InputError
from data_pipeline.files import atomic, write_text

_FORMULA = tuple("=+-@\t\r'")
_LABELS = ("model", "appliance", "house", "term", "other")


def path_text(path: str | Path) -> str:
    """A path as text for a table or a page. The bytes of a name that is not UTF-8 are spelt out."""
    return os.fsencode(path).decode(errors="backslashreplace")


def guarded(text: str) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    return "'" + text if text.startswith(_FORMULA) else text


def csv_text(frame: pd.DataFrame) -> str:
    text = frame.select_dtypes(["str", "object", "category"]).astype("str")
    safe = {name: text[name].map(guarded, na_action="ignore") for name in text}
    return frame.assign(**safe).to_csv(index=False, lineterminator="\n")


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    write_text(path, csv_text(frame))


def read_csv(path: Path) -> pd.DataFrame:
    with path.open("rb") as file:
        frame = pd.read_csv(file, keep_default_na=False, na_values=[""], dtype=dict.fromkeys(_LABELS, "str"))
    return frame.assign(**{name: frame[name].str.removeprefix("'") for name in frame.select_dtypes("str")})


def write_parquet(path: Path, frame: pd.DataFrame) -> None:
    with atomic(path) as temporary, temporary.open("wb") as file:
        pyarrow.parquet.write_table(pyarrow.Table.from_pandas(frame, preserve_index=False), file)


def read_parquet(path: Path) -> pd.DataFrame:
    with path.open("rb") as file:
        try:
            return pyarrow.parquet.ParquetFile(file).read().to_pandas()
        except pyarrow.ArrowInvalid:
            raise InputError(f"{path} is damaged: it is not a whole Parquet file. Restore it from a copy.") from None
