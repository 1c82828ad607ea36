import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import experiments
from data_pipeline.hold import Channel
from experiments.commands.stream import stream_bytes
from experiments.homes.stream_predictor import StreamPredictor
from experiments.inference import shipped
from tests.exports import PLAIN, TIMES, WATTS, iso, rows


def streamed(lines, **flags):
    frame = pd.DataFrame(experiments.stream(experiments.Stream(**flags), lines))
    return frame.set_index(pd.to_datetime(frame.pop("timestamp")).dt.as_unit("ms"))


def test_streaming_equals_the_batch_through_gaps_bad_lines_and_a_stray_date():
    count = 45_000
    times = pd.Timestamp("2015-01-01", tz="UTC") + pd.to_timedelta(
        np.arange(count) * 8 + 999 * (np.arange(count) > 99) + 9999 * (np.arange(count) > 120), "s"
    )
    watts = np.resize(WATTS, count)
    lines = rows(lambda t, w: f"{iso(t)},{w}", times, watts).splitlines()
    lines[50:50] = ["garbage", "", "2099-01-01T00:00:00Z,500", lines[49], '{"time": 3}']
    pieces = ["time,power", *lines[:130], *("\n".join(lines[at : at + 5000]) for at in range(130, len(lines), 5000))]
    batch = experiments.disaggregate(pd.Series(watts, times), causal=True, probabilities=True)
    pd.testing.assert_frame_equal(streamed(pieces), batch, check_dtype=False, atol=0.05)
    assert batch["kettle"].max() > 2000


def test_a_stream_answers_a_minute_behind_and_keeps_no_history():
    model = shipped.open_model(None, 10, causal=True)
    predictor, span = StreamPredictor(model), model.task.geometry.span
    for first in range(0, 4 * span, span):
        bins = np.arange(first, first + span)
        *_, last = predictor.feed(Channel(bins, np.resize(WATTS, span).astype(np.float32)))
        assert last["timestamp"][-1] == (bins[-1] - 6) * 10_000 and len(predictor._watts) <= model.task.geometry.length


def test_the_command_writes_estimates_before_its_input_ends():
    command = [sys.executable, "-m", "experiments.cli.main", "stream"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=os.environ) as process:
        process.stdin.write("".join(PLAIN.splitlines(keepends=True)[:20]))
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["timestamp"] == iso(TIMES[0])
        process.stdin.close()
        assert len(process.stdout.readlines()) == 18
    assert process.returncode == 0


@pytest.mark.parametrize(("scale", "step", "message"), [(0.001, 1, "--unit"), (1, 90, "every 900 s")])
def test_a_stream_refuses_what_a_file_would(scale, step, message):
    with pytest.raises(experiments.InputError, match=message):
        streamed(rows(lambda t, w: f"{iso(t)},{w * scale}", TIMES[::step], WATTS[::step]).splitlines())


@pytest.mark.parametrize(
    ("steps_s", "grids_s"),
    [
        ([15] * 9 + [2, 13] * 40, [10]),
        ([61] * 20, [60]),
        ([60] * 10 + [10] * 90, [60, 10]),
        ([10] * 9 + [60] * 60, [10, 60]),
    ],
    ids=["bursts", "a drifting poll", "faster later", "slower later"],
)
def test_the_weights_follow_the_period_and_no_time_is_estimated_twice(steps_s, grids_s):
    times = TIMES[0] + pd.to_timedelta(np.cumsum(steps_s), "s")
    estimates = streamed(rows(lambda t, w: f"{iso(t)},{w // 10 * 10}", times, WATTS[: len(times)]).splitlines())
    estimate_steps_s = np.diff(estimates.index.asi8) // 1000
    assert [estimate_steps_s[0], estimate_steps_s[-1]] == [grids_s[0], grids_s[-1]]
    assert estimate_steps_s.min() >= 10 and estimate_steps_s.max() <= 70


def test_a_replayed_hour_gets_no_second_estimates():
    header, *lines = PLAIN.splitlines()
    pieces = [header, *("\n".join(part) for part in (lines[:500], lines[140:500], lines[500:]))]
    pd.testing.assert_frame_equal(streamed(pieces), streamed([PLAIN]), atol=0.05)


def test_a_stream_takes_a_files_flags_and_utf_16_in_any_pieces():
    data = rows(lambda t, w: f"{t:%y%m%d%H%M%S};{w / 1000};7", TIMES[:30], WATTS[:30]).encode("utf-16")
    config = experiments.Stream(dates="year-first", unit="kW", column="column 2")
    estimates = list(stream_bytes(config, (data[at : at + 101] for at in range(0, len(data), 101))))
    assert estimates[0]["timestamp"] == iso(TIMES[0])
    assert [estimate["aggregate"] for estimate in estimates] == pytest.approx(WATTS[:30])
