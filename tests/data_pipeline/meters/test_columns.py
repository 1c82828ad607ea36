import json

import numpy as np
import pytest

from data_pipeline.errors import InputError
from tests.exports import ISO, TIMES, WATTS, assert_plain, iso, rows, table

STEP = np.arange(720)
VOLTS = 235 + STEP % 7 / 2
SOLAR = np.where(STEP > 200, 1500 * np.sin(STEP / 300) ** 2, 0).round()
GRID = WATTS - SOLAR
IMPORT, EXPORT = GRID.clip(0), (-GRID).clip(0)
KETTLE = 2700.0 * (WATTS > 2000)
OTHERS = [
    *("Voltage (V)", "voltage", "U [V]", "Vrms", "Netzspannung", "Tension", "mains_voltage", "gridVoltage", "L1 V"),
    *("Current (mA)", "Current (A)", "current", "I (A)", "Strom [A]", "mains current", "Amps", "current_l1"),
    *("temperature", "Temp (°C)", "Außentemperatur", "fridge_temp", "frequency", "Grid (Hz)", "Humidity %", "RSSI"),
    *(
        "Power factor",
        "PF",
        "Reactive power",
        "Q (var)",
        "Power (VA)",
        "Cost (€)",
        "Gas (m3)",
        "Gas (kWh)",
        "CO2 (ppm)",
    ),
    *("Pressure (hPa)", "Irradiance (W/m²)", "Напряжение", "Battery (%)", "Wind speed", "max power"),
]


@pytest.mark.parametrize("heading", OTHERS)
def test_another_quantity_is_never_watts_and_never_an_appliance(read, heading):
    with pytest.raises(InputError, match=r"no column holds power or energy: .* holds"):
        read(table({heading: WATTS}))
    readings = read(table({heading: VOLTS, "power": WATTS, "kettle": KETTLE}), appliances=True)
    assert_plain(readings)
    assert list(readings.appliances) == ["kettle"] and f"Not used: {heading!r}" in readings.notes[-1]


def test_a_voltage_is_known_by_its_cells_or_its_readings_and_no_flag_makes_it_power(read):
    with pytest.raises(InputError, match=r"holds a voltage"):
        read(table({"reading": [f"{volts} V" for volts in VOLTS]}))
    with pytest.raises(InputError, match=r"look like a voltage"):
        read(table({"x": VOLTS}, times=1713859200 + 60 * STEP))
    with pytest.raises(InputError, match=r"holds a voltage"):
        read(table({"U (V)": VOLTS}), column=("U",), unit="W")


@pytest.mark.parametrize(
    "columns",
    [
        {"Voltage (V)": VOLTS, "Current (A)": 0.9, "Power (W)": WATTS, "Energy (kWh)": STEP / 1000, "Status": "ON"},
        {"POWER (W)": WATTS, "ENERGY (KWH)": STEP / 1000},
        {"power (w)": WATTS, "shower (w)": 7},
        {"Wh Whole house": WATTS / 360, "Wh shed": 1},
        {"Leistung in kW": WATTS / 1000, "Schuppen in kW": 1},
        {"current_power": WATTS, "total": STEP * 3.5},
        {"Wirkleistung [kW]": WATTS / 1000, "Blindleistung [kvar]": 0.1, "Zählerstand": 8000 + STEP / 100},
        {"activePowerW": WATTS, "apparentPower": 2 * WATTS},
        {"Мощность, кВт": WATTS / 1000},
        {"Power (mW)": WATTS * 1000},
        {"Power (MW)": WATTS / 1e6},
        {"Energy (Ws)": WATTS * 10},
        {"Energy [J]": WATTS * 10},
        {"Wmin": WATTS / 6},
        {"kWh_import": WATTS / 360_000},
        {"Power L1": WATTS - 100, "Power L2": 100, "Current L1": 1.5},
        {"Power L1": WATTS - 100, "Power L2": 100, "Power": WATTS},
        {"a_act_power": WATTS - 100, "b_act_power": 100},
        {"Power (A)": WATTS - 100, "Power (B)": 100},
        {"mains_1": WATTS - 100, "mains_2": 100, "dryer L1": 50, "dryer L2": 50},
        {"house": WATTS, "garden house": 7, "main bedroom": 9},
        {"Shelly EM power": WATTS, "Shelly EM voltage": VOLTS},
    ],
    ids=lambda columns: ",".join(columns),
)
def test_the_homes_columns_need_no_flag(read, columns):
    assert_plain(read(table(columns), energy="interval"))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"flat": WATTS, "garage": 7}, "'flat', 'garage'.*--column"),
        ({"power1": WATTS, "power2": 7}, "'power1', 'power2'.*--column"),
        ({"power": WATTS, "power_2": 70}, "'power', 'power_2'.*--column"),
        ({"Power (BTU/h)": WATTS}, "is in 'BTU/h', which is no unit"),
        ({"grid": GRID, "dach": -SOLAR}, "'dach' behaves as the home's generation does.*--generation-column"),
        ({"grid (W)": GRID, "tak (kW)": SOLAR / 1000}, "behaves as the home's generation does"),
        ({"Bezug": IMPORT, "Lieferung": EXPORT, "PV": SOLAR}, "'Lieferung' behaves as the home's export does"),
        ({"kettle": KETTLE}, "no column looks like the whole home's"),
        ({"solar (W)": SOLAR}, "no column looks like the whole home's"),
        ({"Power (kW)": WATTS}, "read as kW, its median is"),
        ({"Power (W)": WATTS / 1000}, "read as W, its median is"),
        ({"energy": WATTS}, "holds energy, and states no unit"),
        ({"grid (W)": GRID, "solar": SOLAR / 1000}, "'solar' state no unit"),
        ({"grid (W)": GRID, "solar (W)": SOLAR, "battery (W)": 5}, r"which way 'battery \(W\)' flows"),
    ],
    ids=str,
)
def test_unclear_columns_are_refused_by_name(read, columns, message):
    with pytest.raises(InputError, match=message):
        read(table(columns))


@pytest.mark.parametrize("solar_sign", [1, -1])
@pytest.mark.parametrize("grid_sign", [1, -1])
@pytest.mark.parametrize(
    ("grid", "solar"),
    [
        ("grid (W)", "solar (W)"),
        ("mains", "PV"),
        ("power", "generation"),
        ("Netz (W)", "PV-Erzeugung (W)"),
        ("net_w", "Zonnepanelen"),
        ("Réseau", "Production solaire"),
        ("gridPower", "inverterPower"),
    ],
)
def test_the_homes_use_is_the_grid_plus_the_generation_with_any_signs(read, grid, solar, grid_sign, solar_sign):
    assert_plain(read(table({grid: grid_sign * GRID, solar: solar_sign * SOLAR})))


@pytest.mark.parametrize("signs", [(1, 1, 1), (1, -1, 1), (1, -1, -1), (-1, 1, 1)])
@pytest.mark.parametrize(
    "headings",
    [
        ("import (W)", "export (W)", "solar (W)"),
        ("Netzbezug", "Einspeisung", "Erzeugung"),
        ("Verbruik", "Teruglevering", "Opwek"),
        ("From grid", "To grid", "PV production"),
        ("Grid consumption", "Grid feed-in", "Solar power"),
    ],
)
def test_the_homes_use_is_import_less_export_plus_generation(read, headings, signs):
    flows = (IMPORT, EXPORT, SOLAR)
    assert_plain(read(table({name: sign * flow for name, sign, flow in zip(headings, signs, flows, strict=True)})))


def test_what_the_meter_already_holds_is_not_counted_twice(read):
    for columns in (
        {"consumption": WATTS, "solar": SOLAR},
        {"load": WATTS, "grid": GRID, "solar": SOLAR, "battery (W)": 0},
        {"grid": GRID, "export": EXPORT, "solar": SOLAR},
        {"grid": GRID, "pv1": SOLAR / 2, "pv2": SOLAR / 2, "gen set": 300},
        {"grid": GRID, "solar": np.where(SOLAR > 0, SOLAR, np.nan), "solar pump": 40},
    ):
        assert_plain(read(table(columns)))
    outage = abs(STEP - 500) < 20
    readings = read(table({"consumption": np.where(outage, 0, WATTS), "solar": SOLAR}))
    assert_plain(readings, without=np.flatnonzero(outage))
    assert_plain(read(table({"import": IMPORT, "solar": SOLAR})), without=np.flatnonzero(GRID < 0))


def test_flags_state_the_roles(read):
    text = table({"a (W)": IMPORT, "b (W)": EXPORT, "c (W)": -SOLAR})
    readings = read(text, column=("a",), export_column=("b",), generation_column=("c",))
    assert_plain(readings)
    assert readings.understood["Readings"] == "a (W) - b (W) - c (W)"
    assert_plain(read(table({"power": -WATTS}), positive="export"))


@pytest.mark.parametrize("circuit", ["H-Other-Mains_A", "H-Dryer-Mains B", "H-Other-Grid tie", "H Garage-Mains_A"])
def test_an_emporia_circuit_is_never_added_to_the_mains(read, circuit):
    header = f"Time Bucket (UTC),H-Mains_A (kWatts),H-Mains_B (kWatts),{circuit} (kWatts)\n"
    assert_plain(read(header + rows(lambda t, w: f"{t:%m/%d/%Y %T},{w / 2000},{w / 2000},0.5")))


def long_rows(header, *forms):
    return header + "\n" + rows(lambda t, w: "\n".join(form.format(t=iso(t), w=w, half=w / 2) for form in forms))


LONG = {
    "topics": long_rows("time,topic,value", "{t},meter/power,{w}", "{t},meter/voltage,235.0", "{t},meter/state,ok"),
    "a key of any name": long_rows("time,was,wert", "{t},Spannung,235.0", "{t},Leistung,{w}"),
    "units in a column": long_rows("time,sensor,value,unit", "{t},a,235.0,V", "{t},b,{w},W"),
    "units under no heading": rows(lambda t, w: f"{iso(t)} {w / 1000} kW"),
    "units in the cells": long_rows("time,name,value", "{t},a,235.0 V", "{t},b,{w} W"),
    "phases": long_rows("time,phase,power,voltage", "{t},L1,{half},230", "{t},L2,{half},230"),
    "two keys": long_rows("time,device,field,value", "{t},mains,power,{w}", "{t},mains,pf,1", "{t},oven,power,5"),
    "one meter's name": long_rows("meter_id,time,voltage,power", "1234567890,{t},230,{w}"),
    "a thermostat": "entity_id,state,last_changed,current_temperature,hvac_action\n"
    + rows(lambda t, w: f"sensor.home_power,{w},{iso(t)}")
    + rows(lambda t, w: f"climate.hall,heat,{iso(t)},19.5,idle", TIMES[:9], WATTS[:9]),
    "a thermostat without headings": "entity_id,state,last_changed\n"
    + rows(lambda t, w: f"climate.hall,heat,{iso(t)},19.5,idle", TIMES[:9], WATTS[:9])
    + rows(lambda t, w: f"sensor.home_power,{w},{iso(t)}"),
}


@pytest.mark.parametrize("shape", LONG)
def test_a_long_table_is_split_by_series(read, shape):
    assert_plain(read(LONG[shape]))


def test_two_meters_in_a_long_table_are_never_mixed(read):
    text = long_rows("time,meter,power", "{t},1,{w}", "{t},2,77")
    with pytest.raises(InputError, match=r"'1 power', '2 power'.*--column"):
        read(text)
    assert_plain(read(text, column=("1 power",)))


JSON = {
    "flat": lambda t, w: {"timestamp": t, "power": w},
    "Tasmota": lambda t, w: {"Time": t, "ENERGY": {"TotalStartTime": ISO[0], "Total": 1.5, "Power": w, "Voltage": 236}},
    "deep": lambda t, w: {"src": "em", "params": {"ts": t, "em:0": {"id": 0, "act_power": w, "aprt_power": 900}}},
    "a list": lambda t, w: {"ts": t, "emeters": [{"power": w, "pf": 0.9, "total": 1234.5, "is_valid": True}]},
    "a value and its unit": lambda t, w: {"time": t, "power": {"value": w / 1000, "unit": "kW"}},
    "strings": lambda t, w: {"time": t, "data": {"watts": str(w), "note": None}},
    "phases": lambda t, w: {"Time": t, "ENERGY": {"Total": 3.3, "Power": [w / 2, w / 4, w / 4], "Voltage": [9, 9, 9]}},
    "JSON in a string": lambda t, w: {"time": t, "payload": json.dumps({"power": w})},
    "a device's name": lambda t, w: {"ts": t, "switch:0": {"apower": w, "aenergy": {"total": 5.5, "minute_ts": t}}},
    "pairs": lambda t, w: [t, w],
}


@pytest.mark.parametrize("shape", JSON)
def test_json_lines(read, shape):
    assert_plain(read(rows(lambda t, w: json.dumps(JSON[shape](iso(t), w)))))


def test_json_lines_among_other_messages_and_with_a_flag(read):
    text = rows(
        lambda t, w: f'tele/STATE {{"Time": "{iso(t)}", "LoadAvg": 29}}\ntele/S {{"Time": "{iso(t)}", "Power": {w}}}'
    )
    readings = read(text)
    assert_plain(readings)
    assert not any("left out" in note for note in readings.notes)
    two = rows(lambda t, w: json.dumps({"time": iso(t), "x": {"power": w}, "y": {"power": 5}}))
    with pytest.raises(InputError, match=r"'x.power', 'y.power'.*--column"):
        read(two)
    assert_plain(read(two, column=("x.power",)))


def test_a_plug_that_idles_under_zero_is_off_and_a_bad_cell_costs_only_its_appliance(read):
    kettle = np.where(KETTLE > 0, KETTLE, -0.4).astype(object)
    kettle[[5, 6, 7, 8]] = ["?", 65535, -900, "12..3"]
    readings = read(table({"aggregate": WATTS, "kettle": kettle, "fridge": 90}), appliances=True)
    assert_plain(readings)
    np.testing.assert_array_equal(readings.appliances["kettle"].values, np.where(abs(STEP - 6.5) < 2, np.nan, KETTLE))
    assert (readings.appliances["fridge"].values == 90).all()
    assert sum("In 'kettle', 1 reading" in note for note in readings.notes) == 4


def test_a_plug_in_kilowatts_is_never_taken_for_watts(read):
    with pytest.raises(InputError, match=r"'kettle' could be in W or in kW"):
        read(table({"aggregate": WATTS, "kettle": KETTLE / 1000}), appliances=True)
    columns = {"aggregate": WATTS, "kettle (kW)": KETTLE / 1000, "router": 7.5, "urn (Wh)": np.cumsum(WATTS) / 360 + 1}
    plugs = read(table(columns | {"unused": np.resize([-0.2, 0.1], 720)}), appliances=True).appliances
    assert plugs["unused"].values.max() == np.float32(0.1)
    assert plugs["kettle"].values.max() == 2700 and plugs["router"].values.max() == 7.5
    np.testing.assert_allclose(plugs["urn"].values[:-1], WATTS[1:], rtol=1e-5)


NAMES = {
    "Always on": "always_on_plug",
    "Shed meter": "shed_meter",
    "Residual": "residual_plug",
    "Battery charger": "battery_charger",
    "Water heater": "water_heater",
    "Pressure cooker": "pressure_cooker",
    "Guitar amp": "guitar_amp",
    "Home office": "home_office",
    "AC": "ac",
    "Ku\u0308hlschrank": "kühlschrank",
    "Холодильник": "холодильник",
    "冷蔵庫": "冷蔵庫",
    "फ्रिज": "फ्रिज",
}


def test_every_ordinary_name_is_an_appliance_and_keeps_its_letters(read):
    readings = read(table({"aggregate": WATTS} | dict.fromkeys(NAMES, KETTLE)), appliances=True)
    assert list(readings.appliances) == list(NAMES.values())


def test_a_long_plug_table_names_its_appliances_by_their_topics(read):
    text = long_rows(
        "time,topic,value", "{t},home/mains/power,{w}", "{t},home/fridge/power,90", "{t},home/fridge/temp,4"
    )
    readings = read(text, appliances=True)
    assert list(readings.appliances) == ["fridge"] and "'home/fridge/temp' (a temperature)" in readings.notes[-1]
