"""CSV in which users' text stays text."""

from pathlib import Path

import pandas as pd

from data_pipeline.files import write_text

_FORMULA = tuple("=+-@\t\r'")
_LABELS = ("model", "appliance", "house")


def guarded(text: str) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    return "'" + text if text.startswith(_FORMULA) else text


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    text = frame.select_dtypes(["str", "object", "category"]).astype("str")
    safe = {name: text[name].map(guarded, na_action="ignore") for name in text}
    write_text(path, frame.assign(**safe).to_csv(index=False, lineterminator="\n"))


def read_csv(path: Path) -> pd.DataFrame:
    # Given a name, pandas would take `file:runs/` for a URL and `~runs/` for a home folder.
    with path.open("rb") as file:
        frame = pd.read_csv(file, keep_default_na=False, na_values=[""], dtype=dict.fromkeys(_LABELS, "str"))
    return frame.assign(**{name: frame[name].str.removeprefix("'") for name in frame.select_dtypes("str")})
