import re

import numpy as np
import pandas as pd
import pytest

from data_pipeline.errors import InputError
from data_pipeline.meters.options import Reading
from data_pipeline.meters.readings import read_meter
from tests.exports import ISO, PLAIN, TIMES, WATTS, assert_plain, iso, rows, table

LINES = PLAIN.splitlines(keepends=True)
UNIX = rows(lambda t, w: f"{t.timestamp():.0f} {w}")


def with_rows(changed):
    """PLAIN with other text in these rows, which count from 0."""
    return "".join(changed.get(row, line) for row, line in enumerate(LINES, -1))


SHAPES = {
    "spaces": UNIX,
    "aligned spaces": "# time   power (W)\n" + rows(lambda t, w: f"  {t.timestamp():.0f} {w:9}"),
    "spaces in the time too": "time power\n" + rows(lambda t, w: f"{t:%F %T} {w}"),
    "spaces and a decimal comma": UNIX.replace(".", ","),
    "the output of date": rows(lambda t, w: f"{t:%a %b %e %T UTC %Y} {w}"),
    "R's short header": '"time";"voltage";"power"\n'
    + "".join(f'"{row}";{time};235.0;{watts}\n' for row, (time, watts) in enumerate(zip(ISO, WATTS, strict=True))),
    "R's short header with spaces": '"voltage" "time" "power"\n'
    + "".join(f'"{row}" 235 "{time}" {watts}\n' for row, (time, watts) in enumerate(zip(ISO, WATTS, strict=True))),
    "times as row names": '"voltage","power"\n' + rows(lambda t, w: f'"{iso(t)}",235,{w}'),
    "a series": ",power\n" + rows(lambda t, w: f"{iso(t)},{w}"),
    "rows that leave off empty cells": "time,power,remark\n"
    + rows(lambda t, w: f"{iso(t)},{w}" + (",tea" if w > 2000 else "")),
    "a remark past the last heading": with_rows({5: LINES[6].replace("\n", ",checked\n")}),
    "a heading with line breaks": '"Time\n(UTC)","Power\r\n(kW)"\n' + rows(lambda t, w: f"{iso(t)},{w / 1000}"),
    "a remark with line breaks": "time,remark,power\n" + rows(lambda t, w: f'{iso(t)},"a\nb",{w}'),
    "a title that looks like a row": "2015-02-01 10:00:00,12345\n" + PLAIN,
    "full-width letters": PLAIN.replace("power", "power（Ｗ）").replace(",39", ",３９"),
    "a unit twice": "time,Power (W),Energy (Wh)\n-,W,Wh\n" + rows(lambda t, w: f"{iso(t)},{w},5"),
    "a decimal mark that another column shows": "time;L1 (kW);L2 (kW)\n"
    + rows(lambda t, w: f"{iso(t)};1.001;{w / 1000 - 1.001:.4f}"),
    "a code fence": f"```csv\n{PLAIN}```\n",
    "a space after each comma, and quotes": re.sub(r"[^,\n]+", r'"\g<0>"', PLAIN).replace(",", ", "),
    **{name: PLAIN.replace(",", "\t").encode(name) for name in ("utf-16", "utf-16-le", "utf-16-be", "utf-8-sig")},
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("piece_bytes", [1 << 20, 4001])
def test_each_shape_of_text_loses_nothing(read, monkeypatch, shape, piece_bytes):
    if "remark with line breaks" not in shape:
        monkeypatch.setattr("data_pipeline.meters.text.PIECE_BYTES", piece_bytes)
    readings = read(SHAPES[shape])
    assert_plain(readings)
    assert not any("left out" in note for note in readings.notes)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
def test_names_keep_their_letters_in_each_encoding(read, encoding):
    text = table({"mains": WATTS, "Kühlschrank": 90, "Sèche-linge": 80, "Œuf": 70, "Temp (°C)": 21})
    assert list(read(text.encode(encoding), appliances=True).appliances) == ["kühlschrank", "sèche_linge", "œuf"]


@pytest.mark.parametrize(
    ("cell", "what"),
    [
        *((cell, "a placeholder") for cell in ("?", r"\N", "ERR", "#VALUE!", "***", "inf", "x", ".", "missing")),
        *((cell, "blank or unavailable") for cell in ("", "NaN", "null", "--")),
        *((cell, "no readable number") for cell in ("3.1.4", "approx 300", "300 V", "3\x000")),
        *((cell, "a register's overflow") for cell in ("65535", "32767", "-32768", "4294967295", "6553.5", "99999")),
        *((cell, "a register's overflow") for cell in ("65531", "2147483647", "9999")),
    ],
)
def test_a_bad_cell_costs_that_reading_alone_and_is_counted(read, cell, what):
    readings = read(with_rows({row: f"{ISO[row]},{cell}\n" for row in (0, 100, 101)}))
    assert_plain(readings, without=[0, 100, 101])
    assert any(f"3 readings were {what}" in note and "The first is line 2" in note for note in readings.notes)


def test_an_overflow_in_kilowatts_is_found_and_a_real_load_or_counter_passes_the_limit(read):
    kilowatts = np.where(np.arange(720) == 9, 65.535, WATTS / 1000)
    assert_plain(read(table({"kW": kilowatts})), without=[9])
    assert not np.isnan(read(table({"W": np.resize([6500, 6553.5, 9999, 9800], 720)})).watts).any()
    assert (read(table({"Wh": 65_000 + np.arange(720)})).watts[:-1] == 360).all()


@pytest.mark.parametrize(
    ("line", "lost"),
    [
        (LINES[101][:8] + LINES[102], [100]),
        (LINES[101][:-3] + LINES[102], [100]),
        (LINES[101][:13] + "\n", [100]),
        (LINES[101][17:], [100]),
        ('"' + LINES[101], [100]),
        (LINES[101].replace("Z", ""), [100]),
        (LINES[101][:-4] + "\0" * 200_000 + "\n", [100]),
        ("\0" * 4096 + LINES[101], []),
        ("Serial port timed out\n" + LINES[101], []),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_torn_line_costs_that_reading_alone_and_is_counted(read, line, lost):
    readings = read(with_rows({100: line}))
    assert_plain(readings, without=lost)
    assert re.match(r"1 line held no readable time or was torn.* line 102", readings.notes[0])


def test_bytes_that_are_no_text_cost_their_line(read):
    assert_plain(read(PLAIN.encode().replace(ISO[100].encode(), b"\xff\x81\xfe")), without=[100])


@pytest.mark.parametrize(("form", "every"), [("{},?", 3), ("{},3.1.4", 10), ("{},65535", 10), ("20{},300", 10)])
def test_many_bad_lines_are_refused_with_the_first_ones_number(read, form, every):
    with pytest.raises(InputError, match=r"too many of its 720 rows.*The first is line 9:"):
        read(with_rows({row: form.format(ISO[row]) + "\n" for row in range(7, 720, every)}))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN + "9" * 150_000 + "\n" + PLAIN, "line 722 is longer than the limit of 100,000 characters"),
        (PLAIN + PLAIN.replace("power", "power (kW)"), "line 722 is a second header"),
        (pd.DataFrame({"time": ISO, "power": WATTS}).to_json(orient="records", indent=1), "one reading on each line"),
        (table({"power": WATTS}, times=42018.625 + np.arange(720) / 8640), "day number will not do"),
        (table({"power": WATTS}, times=TIMES.strftime("%T")), "no row with a time of day and a reading"),
        ("timestamp,power\n", "there is no row"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_refusal_names_the_true_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_frame_may_mix_numbers_with_placeholders():
    frame = pd.DataFrame({"time": TIMES, "power": ["?", *WATTS[1:]], "tags": [[1]] * 720})
    assert_plain(read_meter(frame, Reading(), 60), without=[0])
