"""The demo's budget, with its real network and optimiser, learns something that holds in a house it never saw."""

from dataclasses import replace
from functools import partial

import experiments
from data_pipeline.simulation.catalogue import LOADS
from data_pipeline.simulation.household import Household
from data_pipeline.sources import layouts
from experiments.commands.demo import demo_config


def test_the_demo_beats_always_off_in_an_unseen_house(optimised_xla, tmp_path, monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    # One seed's few steps are enough where the other loads are an oven, a shower, a toaster and lamps.
    absent = set(LOADS) - {"oven", "electric_shower", "toaster", "lamp"}
    monkeypatch.setattr(layouts, "Household", partial(Household, absent=absent))
    monkeypatch.setattr(layouts, "cache_folder", lambda: tmp_path / "cache")
    config = demo_config(experiments.Demo(out=tmp_path / "run"))
    run = experiments.train(replace(config, seeds=(0,), settings=config.settings | {"augmentation": "activations"}))

    houses = {split: {span.house for span in spans} for split, spans in run.metadata.splits.items()}
    assert houses["test"] and houses["test"].isdisjoint(houses["train"] | houses["val"])
    scores = run.metrics.pivot(index="appliance", columns=["metric", "model"], values="value")
    mae_w, f1 = scores["mae"].drop("all"), scores["f1"].drop("all")
    # There are five appliances and their mean, and each must be far better than predicting 0 W.
    assert len(mae_w) == 6 and (mae_w["rapc-dense"] < 0.5 * mae_w["always-off"]).all()
    assert (f1["rapc-dense"] > 0.8).all() and (f1["always-off"] == 0).all()
