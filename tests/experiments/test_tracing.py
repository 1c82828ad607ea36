from dataclasses import replace

import jax
import numpy as np
import optax
import pandas as pd
import pytest

import experiments
from data_pipeline.labels import label
from data_pipeline.scaling import Scaling
from data_pipeline.windows import Windows
from experiments.engine.members import Member, stack
from experiments.engine.recipe import Recipe
from experiments.engine.step import loss_fn
from experiments.runs import fitting
from experiments.tasks.rapc import Rapc
from experiments.tracing.probe import Probe
from tests.making import random_variables, recording


def test_the_plane_shows_section_3_4_under_the_users_weights(tmp_path):
    page = experiments.gradients(experiments.Gradients(out=tmp_path, settings=("lambda_over=0.7",)))
    term = {name: rows.reset_index() for name, rows in page.data.groupby("term")}
    region = term["total"]["region"]
    assert set(region) == {"shortfall", "surplus", "infeasible"} and (term["over"]["d_residual"] == 0).all()
    np.testing.assert_allclose(term["over"]["d_target_sum"], 0.7 * (region == "infeasible"))
    np.testing.assert_allclose(term["agg"]["d_residual"], np.where(region == "shortfall", -0.3, 0.3))
    summed = sum(term[name]["d_target_sum"] for name in ("power", "res", "agg", "over"))
    np.testing.assert_allclose(term["total"]["d_target_sum"], summed, atol=1e-6)
    assert {"plane.csv", "plane.html", "plane-fields.pdf"} <= {path.name for path in tmp_path.iterdir()}


def test_norms_and_cosines_are_those_of_the_training_gradient():
    task, rng = Rapc(Scaling.nominal(1), Recipe(batch_size=64), context=6), np.random.default_rng(0)
    house = recording(range(300), rng.gamma(0.6, 900, 300), fridge=rng.choice([0, 90], 300))
    windows = Windows([label(house, {"fridge": 50}, "raw")], task.geometry, 1)
    variables, batch = (
        random_variables(task, size=0.05),
        jax.device_put(windows.batch(windows.shuffled(0, 0, 1, 64)[0])),
    )
    rows = Probe(task, windows, 1)("rapc", [Member(0)], stack([variables]))
    value = rows.set_index(["measure", "region", "target", "term", "other"])["value"].sort_index()

    @jax.jit
    def gradient(weights):
        alone = task.with_settings(
            dict(zip(("lambda_power", "lambda_res", "lambda_agg", "lambda_over"), weights, strict=True))
        )
        return jax.grad(lambda params: loss_fn(alone, params, variables, batch, jax.random.key(0))[0])(
            variables["params"]
        )

    res, agg = gradient((0.0, 0.2, 0.0, 0.0)), gradient((0.0, 0.0, 0.3, 0.0))
    cosine = optax.tree.vdot(res, agg) / (optax.tree.norm(res) * optax.tree.norm(agg))
    assert value["norm", "all", "block2", "agg", ""] == pytest.approx(float(optax.tree.norm(agg["block2"])), rel=1e-3)
    assert value["cosine", "all", "weights", "res", "agg"] == pytest.approx(float(cosine), abs=1e-3)

    shares = [value["share", region, "", "", ""] for region in task.region_names]
    assert min(shares) > 0 and sum(shares) == pytest.approx(1)
    slopes = [value["gradient", region, "residual", "agg", ""] for region in task.region_names]
    per_watt = 1 / task.scaling.aggregate_std_w
    assert slopes == pytest.approx([-0.3 * per_watt, 0.3 * per_watt, 0.3 * per_watt], rel=1e-4)
    assert value["gradient", "infeasible", "appliances", "over", ""] == pytest.approx(0.1 * per_watt, rel=1e-4)
    assert value["norm", "all", "residual_branch", "over", ""] == value["norm", "surplus", "weights", "over", ""] == 0

    outputs = task.apply(variables, batch.window_w, jax.random.key(0))[0]
    aggregate_w, true_w = batch.targets.aggregate_w, batch.targets.appliance_w[..., 0]
    from_label_w = outputs["residual"] - np.maximum(aggregate_w - true_w, 0)
    from_total_w = outputs["residual"] + outputs["appliances"][..., 0] - aggregate_w
    opposed = float(np.mean(from_label_w * from_total_w < 0))
    assert opposed > 0 and value["opposed", "all", "residual", "res", "agg"] == pytest.approx(opposed)


def test_tracing_a_gru_bert_run_changes_nothing_and_shows_that_the_margin_has_no_gradient(refit, tmp_path, monkeypatch):
    small = ("window=16", "width=8", "batch_size=8", "steps_per_epoch=2", "val_stride=20", "stride=16")
    houses = {"data": (refit,), "train": ("2",), "val": ("9",), "appliances": ("fridge", "kettle")}
    config = experiments.Train(
        model="gru-bert", **houses, seeds=(0, 1), epochs=2, settings=small, out=tmp_path / "plain"
    )
    traced = experiments.train(replace(config, trace_gradients=True, out=tmp_path / "traced"))
    monkeypatch.setattr(fitting, "Recorder", None)
    plain = experiments.train(config)
    pd.testing.assert_frame_equal(traced.history.drop(columns="seconds"), plain.history.drop(columns="seconds"))
    assert plain.gradients is None and len(traced.gradients.groupby(["seed", "epoch"])) == 2 * 3

    page = experiments.gradients(experiments.Gradients(run=traced.path, out=tmp_path / "out", batches=1))
    norms = page.data.query("measure == 'norm' and region == 'all'").groupby("term")["value"]
    assert norms.max()["margin"] == 0 and (norms.min().drop("margin") > 0).all()
    assert "gru-bert: the margin term has no gradient on any weight." in page.notes
    assert [picture.name.rpartition("-")[2] for picture in page.pictures] == ["outputs", "layers", "cosines", "time"]
    with pytest.raises(experiments.InputError, match="holds a run"):
        experiments.gradients(experiments.Gradients(run=traced.path, out=traced.path))


def test_a_record_of_one_loss_term_can_be_read_back(tmp_path):
    (tmp_path / "gradients.csv").write_text("model,term,other,value\ncnn,mse,,0.5\n")
    record = experiments.Run(tmp_path).gradients
    assert (record["term"] + record["other"]).isna().all()
