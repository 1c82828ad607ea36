"""RAPC-Dense's benchmarks: one recipe, three data sets, houses that it never saw."""

from dataclasses import replace

from data_pipeline.wiring import REFIT_HOUSES
from experiments.presets import gru_bert
from experiments.presets.spec import Preset, Row, Split

_REFIT_TRAINING = tuple(str(house) for house in REFIT_HOUSES if house not in (2, 9, 20))
_SPLITS = {
    "ukdale": gru_bert.UKDALE,
    "redd": gru_bert.REDD,
    "refit": Split("refit", _REFIT_TRAINING, ("9",), ("2", "20"), 9000, partial=True),
}
_NAMES = {"ukdale": "UK-DALE", "redd": "REDD", "refit": "REFIT"}
_DENSE = Row("RAPC-Dense", "rapc-dense", whole=True)
_RAPC = Row("RAPC-Net, reduced budget", "rapc", ("steps_per_epoch=250", "val_stride=8"), epochs=5)


def _benchmark(dataset: str) -> Preset:
    others = tuple(split for name, split in _SPLITS.items() if name != dataset)
    return Preset(
        f"RAPC-Dense on {_NAMES[dataset]}",
        (_DENSE, replace(_DENSE, label="RAPC-Dense, all three data sets", also_train=others), _RAPC),
        ("mae", "f1", "sae", "rmse"),
        _SPLITS[dataset],
        seeds=(0, 1, 2),
        edges="pad",
        by_appliance=True,
        own=True,
    )


def _without(label: str, *settings: str) -> Row:
    return Row(label, "rapc-dense", settings)


PRESETS = {
    "dense-ukdale": _benchmark("ukdale"),
    "dense-redd": replace(_benchmark("redd"), appliances=("fridge", "microwave", "dishwasher"), beside="grubert-11"),
    "dense-refit": _benchmark("refit"),
    "dense-ablation": replace(
        _benchmark("refit"),
        title="RAPC-Dense without each part, trained on REFIT and validated on UK-DALE's training houses",
        rows=(
            _without("RAPC-Dense"),
            _without("No swapped activations", "augmentation=loads"),
            _without("No other loads", "augmentation=activations"),
            _without("No augmentation", "augmentation=none"),
            _without("Adam in place of Muon", "muon=false", "learning_rate=3e-3"),
            _without("No dropout", "dropout_percent=0"),
            _without("Look-ahead 64 s", "look_ahead_s=64"),
            _without("Look-ahead 0", "look_ahead_s=0"),
        ),
        metrics=("mae", "f1"),
        split=replace(
            _SPLITS["refit"], train=(*_REFIT_TRAINING, "9"), val=("ukdale/1", "ukdale/4", "ukdale/5"), test=()
        ),
        by_appliance=False,
    ),
}
