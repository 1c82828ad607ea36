"""What a householder gets from a model: the chosen appliances, the base load, and each total's range."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import experiments
from data_pipeline.appliances import SIMULATED_APPLIANCES
from data_pipeline.meters.options import Reading
from data_pipeline.scaling import Scaling
from experiments.engine.members import Member, stack
from experiments.homes.base_load import BaseLoad
from experiments.homes.blocks import make_block
from experiments.homes.breakdown import Breakdown
from experiments.homes.meter import Meter
from experiments.homes.usage import Usage
from experiments.inference import ranges, shipped
from experiments.inference.model import Model
from experiments.reports import meter_page, meter_totals
from tests.exports import KWH, PLAIN, TIMES, WATTS, iso, rows
from tests.making import random_variables, small

NINE = list(SIMULATED_APPLIANCES)
READINGS = pd.Series(WATTS, TIMES)


@pytest.fixture(scope="module")
def nine(tmp_path_factory):
    """The path of a model with random weights, nine appliances and ranges."""
    task = small("rapc-dense", scaling=replace(Scaling.nominal(9), appliances=NINE, period_s=10.0))
    model = Model("rapc-dense", task, [Member(0)], stack([random_variables(task)]), history=[])
    path = tmp_path_factory.mktemp("nine") / "model"
    replace(model, only_simulated=NINE[-3:], range_scale=2.0).save(path)
    return path


def usage_of(nine, appliance_w, doubt_w):
    """The meter and the usage for two hours at 1,000 W, in which each of the nine estimates is constant."""
    meter = Meter.open(READINGS, Reading(), nine, causal=False)
    estimates = {"appliances": np.tile(np.float32(appliance_w), (720, 1)), "doubt": np.tile(doubt_w, (720, 1))}
    block = make_block(NINE, meter.recording.time_ms, np.full(720, 1000, np.float32), [estimates])
    usage = Usage(meter, detailed=True)
    usage.add(Breakdown(meter.model, (), BaseLoad(first_day_w=150))(block))
    return meter, usage


def test_a_range_and_its_scale_by_hand():
    spread = 1 + 10 * ranges.SPREAD_SHARE + 30 * ranges.SPREAD_KWH_PER_DAY
    low, high = ranges.energy_range(np.array([10.0, 0.0]), np.array([1.0, 0.0]), days=30.0, scale=0.5)
    assert low.tolist() == pytest.approx([10 - spread / 2, 0])
    assert high.tolist() == pytest.approx([10 + spread / 2, 15 * ranges.SPREAD_KWH_PER_DAY])

    # Of 99 totals that miss by 1 to 99 spreads, the next is among the smallest k with a probability of k in 100.
    misses = np.random.default_rng(0).permutation(np.arange(1, 100) * (-1.0) ** np.arange(99))
    ones = np.ones(99)
    scale = ranges.calibrate(10 + spread * misses, 10 * ones, ones, 30 * ones)
    assert scale == pytest.approx(100 * ranges.COVERAGE)
    assert ranges.calibrate(np.array([10 + 3 * spread]), 10 * ones[:1], ones[:1], 30 * ones[:1]) == pytest.approx(3)


def test_calibrated_ranges_cover_new_totals_as_often_as_they_say():
    rng = np.random.default_rng(0)
    kwh, doubt_kwh, days = rng.uniform(1, 50, (3, 8000))
    true_kwh = kwh * rng.lognormal(0, 0.3, 8000)
    scale = ranges.calibrate(true_kwh[:4000], kwh[:4000], doubt_kwh[:4000], days[:4000])
    low, high = ranges.energy_range(kwh, doubt_kwh, days, scale)
    assert ((low <= true_kwh) & (true_kwh <= high))[4000:].mean() == pytest.approx(ranges.COVERAGE, abs=0.02)


@pytest.mark.parametrize(
    ("kwh", "low", "high", "texts"),
    [
        (15.27, 12.31, 18.23, ("15", "12 to 18")),
        (1.527, 1.231, 1.823, ("1.5", "1.2 to 1.8")),
        (1234.5, 789.0, 1680.0, ("1,200", "800 to 1,700")),
        (0.43, 0.0, 6.2, ("0.4", "0 to 6")),
        (0.0, 0.0, 0.0, ("0.00", "0.00 to 0.00")),
        (15.271, np.nan, np.nan, ("15.27", "–")),
    ],
)
def test_a_total_has_no_more_digits_than_its_range_supports(kwh, low, high, texts):
    assert (meter_totals.amount_text(kwh, high - low), meter_totals.range_text(low, high)) == texts


def test_the_table_gives_ranges_marks_simulation_and_names_what_was_not_found(nine):
    meter, usage = usage_of(nine, [100, 4, 0, 0, 200, 0, 520, 0, 0], [10.0, 0, 0, 0, 900, 0, 5, 0, 0])
    page = meter_page.summary("home", meter, usage, price=2)
    totals = page.data.set_index("appliance")
    half_width = 2 * (0.02 + 0.2 * ranges.SPREAD_SHARE + ranges.SPREAD_KWH_PER_DAY / 12)
    assert totals.loc["fridge", ["kwh_low", "kwh_high"]].tolist() == pytest.approx([0.2 - half_width, 0.2 + half_width])
    assert totals.loc["kettle", ["kwh_low", "kwh_high"]].tolist() == pytest.approx([0, 2]), "The total caps a range."
    assert totals["kwh_low"].dropna().index.tolist() == NINE[:6]
    assert totals["kwh"][["washing_machine", "always_on", "residual"]].tolist() == pytest.approx([0.008, 0.3, 0.052])

    assert page.sheets[1].rows[1:] == [
        ["kettle", "0.4", "0.0 to 2.0", "20%", "1", "0.8"],
        ["car_charger (unproven)", "1.0", "–", "52%", "1", "2.1"],
        ["always_on (base load)", "0.30", "–", "15%", "–", "0.60"],
        ["residual (all else)", "0.06", "–", "3%", "–", "0.12"],
        ["total", "2.00", "–", "100%", "–", "4.00"],
    ]
    missing, meaning, unproven = page.notes[-3:]
    assert missing == f"Not found: {', '.join(NINE[index] for index in (1, 2, 3, 5, 7, 8))}."
    assert "in 10 of the true totals" in meaning and re.search("simulation alone.*: car_charger.$", unproven)

    html = meter_page.html(page, meter, usage, price=2)
    drawn = json.loads(re.search(r"const data = (.*);", html)[1])
    assert drawn["names"] == ["always_on", "fridge", "kettle", "car_charger", "residual"] and "0.0 to 2.0" in html
    assert drawn["days"] == [["2015-01-14", 2, 0.3, 0.2, 0.4, 1.04, 0.06]]


def test_eleven_parts_have_eleven_colours(nine):
    meter, usage = usage_of(nine, [50] * 9, [0.0] * 9)
    html = meter_page.html(meter_page.summary("home", meter, usage, None), meter, usage, None)
    assert len(set(json.loads(re.search(r"const data = (.*);", html)[1])["colours"])) == 11


def test_a_file_and_a_frame_have_the_same_ranges_and_no_doubt(nine, tmp_path):
    (tmp_path / "meter.csv").write_text(PLAIN)
    config = experiments.Disaggregate(
        files=(tmp_path / "meter.csv",), out=tmp_path / "out.csv", model=nine, probabilities=True
    )
    for _ in range(2):
        totals = experiments.disaggregate(config).data.set_index("appliance")
    frame = experiments.disaggregate(READINGS, model=nine, probabilities=True)
    columns = ["aggregate", *NINE, "always_on", "residual", *(f"{name}_on" for name in NINE)]
    assert list(frame) == list(pd.read_csv(config.out))[1:] == columns

    attrs = json.loads(json.dumps(frame.attrs))
    assert attrs["only_simulated"] == NINE[-3:] and attrs["kwh"]["aggregate"] == pytest.approx(KWH)
    assert list(attrs["kwh_range"]) == NINE[:6]
    np.testing.assert_allclose(list(attrs["kwh_range"].values()), totals[["kwh_low", "kwh_high"]][:6])


def test_the_appliances_that_a_home_lacks_go_back_to_the_base_load_and_the_residual():
    whole = experiments.disaggregate(READINGS, causal=True)
    chosen = experiments.disaggregate(READINGS, causal=True, probabilities=True, appliances=["Washer", "Refrigerator"])
    kept = ["fridge", "washing_machine"]
    assert list(chosen) == ["aggregate", *kept, "always_on", "residual", "fridge_on", "washing_machine_on"]
    np.testing.assert_array_equal(chosen[kept], whole[kept])
    np.testing.assert_allclose(chosen[[*kept, "always_on", "residual"]].sum(axis=1), WATTS, rtol=1e-5)
    assert chosen["residual"].iloc[400] > 2000 and (chosen >= 0).all(axis=None)

    streamed = pd.DataFrame(experiments.stream(experiments.Stream(appliances=tuple(kept)), [PLAIN]))
    assert list(streamed) == ["timestamp", *chosen]
    np.testing.assert_allclose(streamed[list(chosen)], chosen, atol=0.05)


def test_an_unknown_appliance_is_refused_before_any_reading(nilm, tmp_path):
    message = "knows no 'sauna'. Choose from: fridge, washing_machine, "
    code, _, err = nilm(f"disaggregate {tmp_path}/absent.csv --out {tmp_path}/out.csv --appliances kettle sauna")
    assert code == 1 and message in err
    with pytest.raises(experiments.InputError, match=message):
        experiments.disaggregate(pd.DataFrame(), appliances="sauna")
    with pytest.raises(experiments.InputError, match=message):
        next(experiments.stream(experiments.Stream(appliances=("sauna",)), []))


def test_a_file_knows_its_base_load_from_the_start_and_a_saved_copy_of_the_weights_keeps_it(tmp_path):
    replace(shipped.open_model(None, 10), range_scale=None).save(tmp_path / "copy")
    frame = experiments.disaggregate(READINGS, model=tmp_path / "copy", appliances="kettle")
    assert frame["always_on"].iloc[0] == pytest.approx(305.5, abs=1) and frame.attrs["kwh_range"] == {}


@pytest.mark.parametrize(
    ("period_s", "finest_s", "expected_s"),
    [(1, 0, 10), (12, 0, 10), (33, 0, 10), (40, 0, 60), (60, 0, 60), (2, 6, 10), (30, 30, 10), (10, 30, 60)],
)
def test_readings_up_to_30_s_apart_get_the_fast_sets_unless_their_steps_need_averaging(period_s, finest_s, expected_s):
    assert shipped.set_period_s(period_s, finest_s) == expected_s


def test_jittered_30_s_readings_are_held_across_the_10_s_grid_in_a_file_and_live():
    steps_s = np.random.default_rng(0).integers(28, 36, 200)
    times = TIMES[0] + pd.to_timedelta(np.cumsum(steps_s), "s")
    frame = experiments.disaggregate(pd.Series(WATTS[:200], times), causal=True, probabilities=True)
    assert set(np.diff(frame.index.asi8)) == {10_000} and len(frame) == pytest.approx(steps_s[1:].sum() / 10, abs=2)
    assert not any("badly" in note for note in frame.attrs["notes"])
    lines = ["time,power", *rows(lambda t, w: f"{iso(t)},{w}", times, WATTS[:200]).splitlines()]
    pieces = ["\n".join(lines[at : at + 50]) for at in range(0, len(lines), 50)]
    streamed = pd.DataFrame(experiments.stream(experiments.Stream(), pieces))
    np.testing.assert_allclose(streamed[list(frame)], frame, atol=0.05)
