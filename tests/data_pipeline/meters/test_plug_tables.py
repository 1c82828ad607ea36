"""One table of plugs, in each shape that people save it in, as a house to train on."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from data_pipeline.sources import find_houses
from tests.exports import ISO, TIME_MS, WATTS

FRAME = pd.DataFrame(
    {"time": ISO, "mains": WATTS, "Kühlschrank": 90.0 * (WATTS % 300 > 80), "kettle": 2700.0 * (WATTS > 2000)}
)
LONG = FRAME.melt("time", var_name="sensor").sort_values("time", kind="stable")
NESTED = [{"time": row.pop("time"), "power": row} for row in FRAME.to_dict("records")]
SHAPES = {
    "spaces": FRAME.to_csv(sep=" ", index=False),
    "UTF-16 with tabs": FRAME.to_csv(sep="\t", index=False).encode("utf-16"),
    "Windows-1252 with decimal commas": FRAME.to_csv(sep=";", decimal=",", index=False).encode("cp1252"),
    "R": FRAME.to_csv(index_label=False),
    "JSON lines": FRAME.to_json(orient="records", lines=True),
    "nested JSON": "".join(json.dumps(row) + "\n" for row in NESTED),
    "long": LONG.to_csv(index=False),
    "long, one series after another": LONG.sort_values("sensor", kind="stable").to_csv(index=False),
    "headings with line breaks": FRAME.rename(columns={"kettle": "kettle\n(W)"}).to_csv(index=False),
    "headings that say power": FRAME.rename(columns={"mains": "Mains power (W)"}).to_csv(index=False),
}


def house_of(text, folder):
    (folder / "home.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    (house,) = find_houses([folder])
    return house.read(house, None)


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_gives_the_same_house(tmp_path, shape):
    house = house_of(SHAPES[shape], tmp_path)
    assert sorted(house.appliances) == ["kettle", "kühlschrank"]
    assert house.time_ms.tolist() == TIME_MS.tolist() and house.aggregate_w.tolist() == WATTS.tolist()
    np.testing.assert_array_equal(house.with_appliances(["kühlschrank", "kettle"]).appliance_w, FRAME.iloc[:, 2:])


@pytest.mark.parametrize("first_short_row", [100, 600])
def test_a_last_cell_that_is_left_off_is_unknown_and_its_row_is_kept(tmp_path, first_short_row):
    kettle_w = FRAME["kettle"].where(FRAME.index < first_short_row)
    house = house_of(re.sub(r",\r?\n", "\n", FRAME.assign(kettle=kettle_w).to_csv(index=False)), tmp_path)
    assert house.aggregate_w.tolist() == WATTS.tolist()
    np.testing.assert_array_equal(house.appliance_w[:, 1], kettle_w)
