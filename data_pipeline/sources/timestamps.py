"""A table's column of times, however it is spelt, as Unix milliseconds."""

import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from data_pipeline.errors import InputError
from data_pipeline.sources.delimited import is_number

_REMEDY = "Write times as 2015-01-08 15:00:00, or as Unix seconds."


def _formats(first: str) -> list[str]:
    if re.match(r"\d{4}-\d\d-\d\d", first):
        return ["ISO8601"]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        guess = guess_datetime_format(first)
    if guess is None:
        return []
    if guess.startswith("%Y") or "%m" not in guess:
        return [guess]
    return [guess, re.sub("%[dm]", lambda field: "%m" if field[0] == "%d" else "%d", guess)]


def _from_numbers(path: Path, text: pd.Series) -> np.ndarray:
    numbers = pd.to_numeric(text.str.replace(",", "."), errors="coerce").to_numpy()
    time_ms = numbers if np.nanmedian(numbers) > 1e11 else numbers * 1000
    wrong = ~((time_ms >= 0) & (time_ms < 1e13)) | (np.nanmedian(time_ms) < 1e11)
    if wrong.any():
        raise InputError(f"{path}: {text.iloc[wrong.argmax()][:40]!r} is not a time. {_REMEDY}")
    return np.rint(time_ms).astype(np.int64)


def parse(path: Path, text: pd.Series) -> np.ndarray:
    """Times without a zone are UTC. Day and month that fit either way round are refused."""
    first = text.iloc[0]
    if is_number(first):
        return _from_numbers(path, text)
    readings = [pd.to_datetime(text, format=form, utc=True, errors="coerce") for form in _formats(first)]
    whole = [times for times in readings if times.notna().all()]
    if not whole:
        wrong = text[min(readings, key=lambda times: times.isna().sum()).isna()].iloc[0] if readings else first
        raise InputError(f"{path}: {wrong[:40]!r} is not a time that can be read. {_REMEDY}")
    if not whole[0].equals(whole[-1]):
        raise InputError(f"{path}: {first!r} could have the day or the month first. {_REMEDY}")
    return whole[0].dt.as_unit("ms").astype(np.int64).to_numpy()
