"""`nilm evaluate --adapt`, and the benchmarks' row that is scored by it."""

from dataclasses import replace

import numpy as np
import pytest

import experiments
from experiments.engine.members import Member, stack
from experiments.inference import adaptation
from experiments.inference.model import Model
from experiments.runs import adapted_scoring, scoring, training
from experiments.storage.table_files import read_csv
from experiments.tables import pages
from experiments.tables.jobs import jobs_of
from experiments.tables.narrowing import narrow
from tests.making import lighten, random_variables, recording, small


def test_each_seed_adapts_alone_to_each_house_and_is_scored_with_what_it_learnt(monkeypatch):
    task = small("rapc-dense")
    variables = stack([random_variables(task, seed) for seed in (0, 1)])
    model = Model("rapc-dense", task, [Member(0, "", {}), Member(7, "", {})], variables, history=[])
    calls = []

    def adapt(member, home, fridges, progress):
        (seed,) = [one.seed for one in member.members]
        calls.append((seed, home.house, fridges))
        return replace(member, history=[{"watts": seed + len(home)}])

    def predict(member, parts, progress):
        return [(np.arange(len(parts[0])), np.full((1, len(parts[0]), 1), member.history[0]["watts"]))]

    monkeypatch.setattr(adaptation, "adapt", adapt)
    monkeypatch.setattr(Model, "predict", predict)
    homes = [recording([0], house="refit/8"), recording([0, 1], house="refit/9")]
    (_, first_w), (rows, second_w) = adapted_scoring.predict_adapted(model, homes, "one", progress=None)
    assert calls == [(0, "refit/8", "one"), (7, "refit/8", "one"), (0, "refit/9", "one"), (7, "refit/9", "one")]
    assert first_w[..., 0].tolist() == [[1], [8]] and second_w[..., 0].tolist() == [[2, 2], [9, 9]]
    assert rows.tolist() == [0, 1]


def test_other_models_are_refused():
    with pytest.raises(experiments.InputError, match=r"this run holds rapc\. Leave --adapt out"):
        adapted_scoring.check_adaptable(Model("rapc", small("rapc"), [], {}, history=[]))


@pytest.mark.parametrize("name", ["dense-ukdale", "dense-redd", "dense-refit"])
def test_the_adapted_row_has_the_run_with_traces_or_else_the_first(name, refit):
    def jobs(*models, **flags):
        return jobs_of(narrow(experiments.Table(name=name, data=refit, models=(*models, "adapted"), **flags)))

    plain, adapted = jobs("with-traces", traces="plugs")
    assert adapted.config == plain.config and adapted.row_labels == {"rapc-dense": f"{plain.rows[0].label}, adapted"}
    plain, adapted = jobs("own-houses")
    assert adapted.config == plain.config and adapted.row_labels == {"rapc-dense": "RAPC-Dense, adapted"}


def test_a_benchmark_trains_once_for_both_rows_and_only_the_adapted_scores_say_so(nilm, refit, tmp_path, monkeypatch):
    lighten(monkeypatch)
    monkeypatch.setattr(training, "dead_output_notes", lambda *_: [])
    monkeypatch.setattr(scoring, "run_page", lambda _: experiments.Page("Run", [], []))
    monkeypatch.setattr(pages, "draw_pictures", lambda *_: [])
    adapted_to = []
    monkeypatch.setattr(adaptation, "adapt", lambda model, home, fridges, progress: adapted_to.append(fridges) or model)
    flags = "--train 3 --val 9 --test 20 --seeds 0 --epochs 1 --set width=2 batch_size=2 steps_per_epoch=1"
    code, printed, err = nilm(
        f"table dense-refit --data {refit} --models own-houses adapted --out {tmp_path} {flags} augmentation=none"
    )
    assert code == 0, err
    assert adapted_to == ["one"] and err.count("Running") == 1 and "but on none of its labels" in printed
    assert set(read_csv(tmp_path / "dense-refit.csv")["model"]) == {"RAPC-Dense", "RAPC-Dense, adapted", "always-off"}

    trained, adapted = map(experiments.Run, sorted((tmp_path / "runs").iterdir()))
    assert "adaptation" not in trained.config["identity"] and adapted_scoring.NOTE not in trained.notes
    code, _, err = nilm(f"evaluate {trained.path} --test 20 --out {adapted.path}")
    assert code == 1 and "it differs in adaptation" in err
