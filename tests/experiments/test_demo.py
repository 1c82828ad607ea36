"""The demo's recipe, with its real network and optimiser, learns something that holds in a house it never saw."""

from dataclasses import replace

import experiments
from experiments.commands.demo import demo_config


def test_the_demo_beats_always_off_in_an_unseen_house(optimised_xla, tmp_path, monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    # Seeds train independently, so this is the first of the demo's three models.
    run = experiments.train(replace(demo_config(experiments.Demo(out=tmp_path)), seeds=(0,)))

    houses = {split: {span.house for span in spans} for split, spans in run.metadata.splits.items()}
    assert houses["test"] and houses["test"].isdisjoint(houses["train"] | houses["val"])
    scores = run.metrics.pivot(index="appliance", columns=["metric", "model"], values="value")
    mae_w, f1 = scores["mae"].drop("all"), scores["f1"].drop("all")
    # There are five appliances and their mean, and each must be far better than predicting 0 W.
    assert len(mae_w) == 6 and (mae_w["rapc-dense"] < 0.5 * mae_w["always-off"]).all()
    assert (f1["rapc-dense"] > 0.8).all() and (f1["always-off"] == 0).all()
