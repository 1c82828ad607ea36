import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from data_pipeline.errors import InputError
from tests.exports import ISO, TIME_MS, TIMES, WATTS, assert_plain, rows, table


def timed(form, times=TIMES, header="time,power\n"):
    return header + rows(lambda t, w: f"{t:{form}},{w}", times, np.resize(WATTS, len(times)))


@pytest.mark.parametrize(
    "form",
    [
        *("%d/%m/%Y %H:%M:%S", "%m/%d/%y %I:%M:%S %p", "%d %b %Y %H:%M:%S", "%Y/%m/%d %H:%M:%S", "%d-%b-%y %H:%M:%S"),
        *("%Y-%m-%d %H:%M:%S UTC", "%Y%m%d%H%M%S", "%Y%m%d%H%M%S000", "%Y%m%dT%H%M%SZ", "%Y%m%d_%H%M%S"),
        *("%Y%m%d %H:%M:%S", "%Y%m%d-%H%M%S", "%d%m%Y%H%M%S", "%Y-%m-%d_%H-%M-%S", "%d.%m.%Y %H.%M.%S"),
        *("%H:%M:%S %d-%m-%Y", "%a %b %e %H:%M:%S UTC %Y", "%a %d %b %Y %I:%M:%S %p GMT", "%d/%b/%Y:%H:%M:%S +0000"),
        *('"%a, %d %b %Y %H:%M:%S +0000"', '"%B %-d, %Y at %-I:%M:%S %p"', "%Y年%m月%d日 %H:%M:%S", "%F %T.000000"),
        *(
            "%a %b %d %Y %T GMT+0000 (Greenwich Mean Time)",
            "Mi %d. Januar %Y %T",
            "%a %d/%m/%Y %T",
            "mar. %d/%m/%Y %T",
            "%d/%m/%Y %I:%M:%S p.m.",
        ),
    ],
)
def test_each_spelling_of_a_time(read, form):
    assert_plain(read(timed(form)))


@pytest.mark.parametrize("form", ["%d/%m/%Y,%T", "%T,%F", "%Y%m%d,%H%M%S", "%m/%d/%y,%I:%M:%S %p"])
@pytest.mark.parametrize("header", ["", "date,time,power\n"])
def test_a_date_and_a_time_in_two_columns(read, form, header):
    assert_plain(read(timed(form, header=header)))


@pytest.mark.parametrize("scale", [1e-3, 1, 1000, 10**6])
def test_unix_times_in_any_unit(read, scale):
    assert_plain(read(table({"power": WATTS}, times=TIME_MS * scale)))


@pytest.mark.parametrize(
    ("form", "order"),
    [
        ("%y%m%d%H%M%S", "year-first"),
        ("%d%m%y%H%M%S", "day-first"),
        ("%y/%m/%d %T", "year-first"),
        ("%d.%m.%y %T", "day-first"),
        ("%y%m%d %H%M%S", "year-first"),
    ],
)
def test_a_short_year_needs_a_flag_or_a_midnight(read, form, order):
    with pytest.raises(InputError, match=rf"--dates {order} \(2015-01-14\)"):
        read(timed(form))
    assert_plain(read(timed(form), dates=order))
    through_midnight = read(timed(form, TIMES + pd.Timedelta("8h")))
    np.testing.assert_array_equal(through_midnight.time_ms, TIME_MS + 8 * 3_600_000)


@pytest.mark.parametrize("form", ["%y%m%d%H%M", "%Y%m%d%H%M"])
@pytest.mark.parametrize("start", ["2024-04-23 20:00", "2015-01-14 20:00", "2012-04-23 20:00"])
def test_compact_minutes_are_never_unix_time(read, form, start):
    times = pd.date_range(start, periods=400, freq="min")
    np.testing.assert_array_equal(read(timed(form, times)).time_ms, times.as_unit("ms").asi8)


@given(st.integers(10**9, 2 * 10**9), st.sampled_from([1, 6, 10, 60]), st.sampled_from([8, 150]))
def test_unix_seconds_are_never_a_compact_date(read, first, step, count):
    seconds = first + step * np.arange(count)
    assert read(table({"W": WATTS[:count]}, times=seconds)).time_ms.tolist() == (1000 * seconds).tolist()


def test_the_order_of_a_date_is_settled_by_a_row_far_down(read, monkeypatch):
    monkeypatch.setattr("data_pipeline.meters.text.PIECE_BYTES", 4096)
    times = TIMES.append(TIMES).append(TIMES).append(TIMES) - pd.to_timedelta(np.repeat([13, 12, 11, 0], 720), "D")
    np.testing.assert_array_equal(read(timed("%m/%d/%Y %T", times)).time_ms, times.as_unit("ms").asi8)


@pytest.mark.parametrize("night", ["2024-03-31", "2024-10-27"])
@pytest.mark.parametrize(
    ("zone", "spell", "flag"),
    [
        ("Europe/Amsterdam", lambda t: f"{t:%y%m%d%H%M%S}{'S' if t.dst() else 'W'}", None),
        ("Europe/Amsterdam", lambda t: f"{t:%y%m%d%H%M%S}{'S' if t.dst() else 'W'}", "Europe/Amsterdam"),
        ("Europe/London", lambda t: f"{t:%F %T %Z}", "Europe/London"),
        ("Europe/Berlin", lambda t: f"{t:%a %b %e %T %Z %Y}", None),
        ("Europe/Berlin", lambda t: t.isoformat(), None),
    ],
)
def test_stated_zones_through_a_change_of_the_clocks(read, night, zone, spell, flag):
    times = pd.date_range(night, periods=200, freq="min", tz="UTC")
    readings = read(table({"W": WATTS[:200]}, times=[spell(t) for t in times.tz_convert(zone)]), timezone=flag)
    np.testing.assert_array_equal(readings.time_ms, times.as_unit("ms").asi8)
    shown = times.tz_convert(readings.zone).tz_localize(None)
    assert shown.tolist() == times.tz_convert(zone).tz_localize(None).tolist()


@pytest.mark.parametrize("heading", ["Time (Asia/Tokyo)", "Time （Asia/Tokyo）", "time UTC+9", "Time [UTC+09:00]"])
def test_a_heading_states_the_zone(read, heading):
    assert_plain(read(timed("%F %T", TIMES.tz_convert("Asia/Tokyo"), f"{heading},power\n")))


def test_an_abbreviation_of_several_zones_needs_the_flag(read):
    text = timed("%F %T %Z", TIMES.tz_convert("America/Chicago"))
    with pytest.raises(InputError, match=r"CST stands for several time zones. Give --timezone"):
        read(text)
    assert_plain(read(text, timezone="America/Chicago"))


@pytest.mark.parametrize(("zone", "shown"), [("Etc/GMT+7", "UTC-07:00"), ("Asia/Kolkata", "UTC+05:30")])
def test_times_are_shown_at_their_stated_offset(read, zone, shown):
    readings = read(table({"power": WATTS}, times=[time.isoformat() for time in TIMES.tz_convert(zone)]))
    assert_plain(readings)
    assert readings.zone == shown


@pytest.mark.parametrize(
    "beside",
    [
        {"meter": 1234567890},
        {"Zählernummer": 1234567890},
        {"total (Wh)": 1_400_000_000 + np.arange(720)},
        {"counter": 1_400_000_000 + 3 * np.arange(720)},
        {"serial": 240423080000},
    ],
    ids=str,
)
@pytest.mark.parametrize("times", [ISO, TIME_MS // 1000], ids=["ISO", "Unix"])
def test_counters_and_meter_numbers_are_not_times(read, beside, times):
    assert_plain(read(pd.DataFrame(beside | {"when": times, "power": WATTS}).to_csv(index=False)))
    with pytest.raises(InputError, match=r"holds times|no row with a time"):
        read(pd.DataFrame(beside | {"power": WATTS}).to_csv(index=False))


@pytest.mark.parametrize("step_s", [60.4, 61, 63])
def test_a_minutes_poll_may_drift(read, step_s):
    readings = read(table({"power": WATTS}, times=(1713859200 + step_s * np.arange(720)).astype(int)))
    assert readings.period_s == round(step_s) and readings.watts.tolist() == WATTS.tolist()


def test_readings_in_bursts_have_their_mean_step(read):
    seconds = 1713859200 + np.cumsum(np.resize([14, 1, 14, 1, 13], 720))
    assert read(table({"power": WATTS.round(-1)}, times=seconds)).period_s == 9
