"""One simulated evening, written as each logger writes it."""

import numpy as np
import pandas as pd

TIMES = pd.date_range("2015-01-14 15:00", periods=720, freq="10s", tz="UTC")
_STEP = np.arange(720)
WATTS = (300 + 90 * (_STEP % 200 < 80) + 2700 * (abs(_STEP - 400) < 9) + _STEP * 7 % 11 + 0.5).astype(float)
KWH = WATTS.sum() / 360_000
_MINUTES, _MINUTE_W = TIMES[::6], WATTS.reshape(-1, 6).mean(axis=1)


def rows(form, times=TIMES, values=WATTS):
    return "".join(form(time, value) + "\n" for time, value in zip(times, values, strict=True))


def iso(time):
    return f"{time:%Y-%m-%dT%H:%M:%SZ}"


def _influx(part):
    head = "#group,false,false,true,false,false,true\n"
    head += "#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,double,string\n"
    head += ",result,table,_start,_time,_value,_measurement\n"
    return head + rows(lambda t, w: f",,0,2015-01-01T00:00:00Z,{iso(t)},{w},W", TIMES[part], WATTS[part])


PLAIN = "timestamp,power\n" + rows(lambda t, w: f"{iso(t)},{w}")
EXPORTS = {
    "plain": PLAIN,
    "home assistant": "entity_id,state,last_changed\n"
    + rows(lambda t, w: f"sensor.mains,{w},{iso(t)}", pd.date_range("2015-01-14 11:00", periods=4, freq="h"), [9e3] * 4)
    + rows(lambda t, w: f"sensor.mains,{w},{iso(t)}")
    + rows(lambda t, w: f"sensor.voltage,230,{iso(t)}\nswitch.lamp,on,{iso(t)}"),
    "shelly": "timestamp,a_total_act_energy,a_total_act_ret_energy,a_max_act_power,b_total_act_energy\n"
    + rows(lambda t, w: f"{t.timestamp():.0f},{w / 80:.4f},0,{w},{w / 240:.4f}", _MINUTES, _MINUTE_W),
    "emporia": "Time Bucket (America/Chicago),H-Mains_A (kWhs),H-Mains_B (kWhs),H-Mains_C (kWhs),H-Oven (kWhs)\n"
    + rows(
        lambda t, w: f"{t.tz_convert('America/Chicago'):%m/%d/%Y %H:%M:%S},{w / 12e4:.7f},{w / 12e4:.7f},No CT,0.1",
        _MINUTES,
        _MINUTE_W,
    ),
    "emoncms": rows(lambda t, w: f"{t.timestamp() * 1000:.0f},{w}"),
    "iotawatt": "Time, Mains\r\n" + rows(lambda t, w: f"{t:%Y-%m-%dT%H:%M:%S}, {w}\r") + "Limit exceeded at 1421254800",
    "influxdb": _influx(slice(300)) + "\n" + _influx(slice(300, None)),
    "grafana": '\ufeffsep=,\n"Time","Power"\n'
    + rows(lambda t, w: f"{t:%Y-%m-%d %H:%M:%S}," + (f"{w} W" if w < 1000 else f"{w / 1000} kW")),
    "counter": "time,meter (kWh)\n"
    + rows(
        lambda t, wh: f"{iso(t)},{8123 + wh / 1000:.6f}",
        [*TIMES, TIMES[-1] + TIMES.freq],
        np.r_[0, np.cumsum(WATTS) / 360],
    ),
    "phases": "Date;Time;Power L1 [W];Power L2 [W];Voltage L1 [V]\n"
    + rows(lambda t, w: f"{t:%d.%m.%Y;%H:%M:%S};{w - 100};100;230".replace(".5", ",5")),
}

TIME_MS = TIMES.as_unit("ms").asi8
ISO = [iso(time) for time in TIMES]


def table(columns, separator=",", times=ISO):
    """A header and rows, from each heading's cells. One value stands for a whole column of it."""
    frame = pd.DataFrame({"time": times} | columns)
    return frame.to_csv(sep=separator, index=False, lineterminator="\n")


def assert_plain(readings, without=()):
    """The readings are those of PLAIN, apart from the rows `without`."""
    known = ~np.isnan(readings.watts)
    np.testing.assert_array_equal(readings.time_ms[known], np.delete(TIME_MS, list(without)))
    np.testing.assert_allclose(readings.watts[known], np.delete(WATTS, list(without)), rtol=1e-5)
