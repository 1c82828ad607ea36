"""Checks of settings that several tasks share."""

import jax

from data_pipeline.errors import InputError

PERCENT = 100


def check_dropout(dropout_percent: float) -> None:
    """Inside the compiled step the rate is an array. It was checked before that, as a number."""
    if not isinstance(dropout_percent, jax.Array) and dropout_percent >= PERCENT:
        raise InputError(f"dropout_percent must be under {PERCENT}, not {dropout_percent:g}.")
