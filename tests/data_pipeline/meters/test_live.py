import json
import logging
import re
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data_pipeline.errors import InputError
from data_pipeline.meters.live import LiveTable
from data_pipeline.meters.options import Reading
from data_pipeline.meters.text import whole_lines
from tests.exports import EXPORTS, ISO, TIME_MS, TIMES, WATTS, iso, rows, table


class Told(logging.Logger):
    def __init__(self):
        super().__init__("told")
        self.notes = []

    def handle(self, record):
        self.notes.append(record.getMessage())


def live(pieces, **flags):
    """The times, the watts and the notes."""
    log = Told()
    parts = list(LiveTable(Reading(**flags), 60, log).read(whole_lines(pieces, refuse_long=False)))
    return np.concatenate([part.time_ms for part in parts]), np.concatenate([part.values for part in parts]), log.notes


def lines_of(watts, times=TIMES):
    return rows(lambda t, w: f"{iso(t)},{w}", times[: len(watts)], watts).splitlines(keepends=True)


def short(form):
    return rows(form, TIMES[:60], WATTS[:60])


SOLAR = 30.0 * np.arange(60) * (np.arange(60) % 5 > 0)
TEXTS = {
    **{name: "".join(EXPORTS[name].splitlines(keepends=True)[:60]) for name in EXPORTS},
    "Efergy": short(lambda t, w: f"{t:%m/%d/%y,%T},{w:.6f}"),
    "Tasmota": short(
        lambda t, w: json.dumps({"Time": f"{t:%FT%T}", "ENERGY": {"Total": 1.5, "Power": w, "Voltage": 9}})
    ),
    "topics": "time,topic,value\n" + short(lambda t, w: f"{iso(t)},m/voltage,235\n{iso(t)},m/power,{w}"),
    "phases in rows": "time,phase,W\n" + short(lambda t, w: f"{iso(t)},L1,{w - 99}\n{iso(t)},L2,99"),
    "solar": table({"grid": WATTS[:60] - SOLAR, "solar (W)": SOLAR}, times=ISO[:60]),
    "solar from dawn": table(
        {"grid": WATTS[:60] - SOLAR * (SOLAR > 1200), "PV (W)": np.where(np.arange(60) > 40, SOLAR, np.nan)},
        times=ISO[:60],
    ),
    "damaged": short(lambda t, w: f"{iso(t)},{w}").replace(f",{WATTS[9]}", ",?", 1).replace(ISO[30], "2015-0"),
}


@pytest.mark.parametrize("name", TEXTS)
@settings(max_examples=3)
@given(st.lists(st.integers(0, 3000), max_size=40))
def test_a_stream_in_any_pieces_reads_as_the_file_does(read, name, cuts):
    text = TEXTS[name]
    expected = read(text)
    time_ms, watts, notes = live(text[first:end] for first, end in pairwise([0, *sorted(cuts), None]))
    np.testing.assert_array_equal(time_ms, expected.time_ms)
    np.testing.assert_allclose(watts, expected.watts, rtol=1e-5)
    for note in expected.notes:
        assert any(note in told for told in notes) or note.startswith(("No unit", "Not used")), note


@pytest.mark.parametrize("first_w", [-2289, 0, np.nan])
def test_a_stream_waits_for_usable_readings_and_counts_the_others(first_w):
    _, watts, notes = live(lines_of(np.r_[np.full(70, first_w), WATTS[:10]]))
    np.testing.assert_array_equal(watts, np.r_[np.full(70, np.nan), WATTS[:10]])
    assert any("70 readings" in note for note in notes)


def test_counts_are_told_as_they_double_and_at_the_end():
    *_, notes = live(lines_of(np.r_[WATTS[:15], -WATTS[:5]]))
    told = [match.groups() for note in notes if (match := re.match(r"(.*): (\d) readings? \w+ negative", note))]
    assert told == [("So far", "1"), ("So far", "2"), ("So far", "4"), ("In all", "5")]


def test_late_lines_a_stray_date_and_an_endless_line_are_counted():
    lines = lines_of(WATTS[:40])
    lines[30:30] = [lines[5], lines[29], "2099-01-01T00:00:00Z,500\n", *["x" * 60_000] * 5, "\n"]
    time_ms, _, notes = live(lines)
    assert time_ms.tolist() == TIME_MS[:40].tolist()
    assert any("3 readings came late or again" in note for note in notes)
    assert any("1 line held no readable time" in note and "line 34" in note for note in notes)


@pytest.mark.parametrize("form", ["%d/%m/%Y %T", "%m/%d/%Y %T"])
def test_a_stream_that_starts_on_a_date_which_reads_both_ways_learns_the_order_at_midnight(form):
    times = pd.date_range("2024-02-02 23:58", periods=20, freq="10s")
    time_ms, *_ = live(rows(lambda t, w: f"{t:{form}},{w}", times, WATTS[:20]).splitlines(keepends=True))
    assert time_ms.tolist() == times.as_unit("ms").asi8.tolist()


def test_a_clock_that_was_far_ahead_does_not_block_the_stream():
    time_ms, *_ = live(lines_of(WATTS[:10], TIMES + pd.Timedelta("900D")) + lines_of(WATTS[:10]))
    assert time_ms[10:].tolist() == TIME_MS[:10].tolist()


def test_a_stream_goes_through_the_hour_that_autumn_repeats():
    times = pd.date_range("2015-10-24 23:30", periods=180, freq="min", tz="UTC")
    text = rows(lambda t, w: f"{t.tz_convert('Europe/Berlin'):%F %T},{w}", times, WATTS[:180])
    assert live([text], timezone="Europe/Berlin")[0].tolist() == times.as_unit("ms").asi8.tolist()


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (lines_of(WATTS / 1000), "--unit"),
        (lines_of(8000 + np.arange(99) / 10), "only rise"),
        (lines_of(WATTS[:8], TIMES[::90]), "every 900 s"),
        (lines_of(WATTS)[::-1], "oldest reading first"),
        (["time,Voltage (V)\n", *lines_of(WATTS)], "holds a voltage"),
        (["no time here\n"] * 500, "no row with a time"),
        (lines_of(-WATTS[:40]), "no usable reading"),
        ([], "held no reading"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_stream_refuses_what_a_file_would(lines, message):
    with pytest.raises(InputError, match=message):
        live(lines)
