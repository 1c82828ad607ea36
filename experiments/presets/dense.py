"""RAPC-Dense's benchmarks: one recipe on three data sets, scored on houses that it never saw."""

from dataclasses import replace

from data_pipeline.wiring import REFIT_HOUSES
from experiments.presets.gru_bert import REDD, REDD_APPLIANCES, UKDALE
from experiments.presets.spec import Preset, Row, Split

_REFIT_VAL = ("9",)
_REFIT_TEST = ("2", "20")
REFIT = Split(
    dataset="refit",
    train=tuple(house for house in map(str, REFIT_HOUSES) if house not in _REFIT_VAL + _REFIT_TEST),
    val=_REFIT_VAL,
    test=_REFIT_TEST,
    train_days=9000,
    allows_missing_houses=True,
)


def _benchmark(title: str, split: Split) -> Preset:
    other_splits = tuple(other for other in (UKDALE, REDD, REFIT) if other != split)
    return Preset(
        title=title,
        rows=(
            Row("RAPC-Dense", "rapc-dense", trains_on_val=True, name="own-houses"),
            Row("RAPC-Dense, with plug traces", "rapc-dense", trains_on_val=True, uses_traces=True, name="with-traces"),
            Row(
                "RAPC-Dense, with plug traces, adapted",
                "rapc-dense",
                trains_on_val=True,
                uses_traces=True,
                adapts=True,
                label_without_traces="RAPC-Dense, adapted",
                name="adapted",
            ),
            Row(
                "RAPC-Dense, all three data sets",
                "rapc-dense",
                trains_on_val=True,
                also_train=other_splits,
                name="all-data",
            ),
            Row("RAPC-Net, reduced budget", "rapc", {"steps_per_epoch": 250, "val_stride": 8}, epochs=5),
        ),
        metrics=("mae", "f1", "sae", "rmse"),
        split=split,
        seeds=(0, 1, 2),
        edges="pad",
        by_appliance=True,
        has_published_numbers=False,
    )


ON_UKDALE = _benchmark("RAPC-Dense on UK-DALE", UKDALE)
"""`nilm table dense-ukdale --data UKDALE` trains two runs of three seeds.

It trains one more if it is given `--traces`, and another if it is given all three data sets. The adapted row
scores the run with the traces again or, without them, the first run.
"""

ON_REDD = replace(_benchmark("RAPC-Dense on REDD", REDD), appliances=REDD_APPLIANCES, also_scored_as="grubert-11")
"""`nilm table dense-redd --data REDD` does the same, and also scores its runs as GRU+BERT's Table 11 does."""

ON_REFIT = _benchmark("RAPC-Dense on REFIT", REFIT)
"""`nilm table dense-refit --data REFIT` does the same, on whichever of REFIT's training houses the data hold."""

ABLATION = replace(
    ON_REFIT,
    title="RAPC-Dense without each part, trained on REFIT and validated on UK-DALE's training houses",
    rows=(
        Row("RAPC-Dense", "rapc-dense"),
        Row("No swapped activations", "rapc-dense", {"augmentation": "loads"}),
        Row("No other loads", "rapc-dense", {"augmentation": "activations"}),
        Row("No augmentation", "rapc-dense", {"augmentation": "none"}),
        Row("Adam in place of Muon", "rapc-dense", {"muon": False, "learning_rate": 3e-3}),
        Row("No dropout", "rapc-dense", {"dropout_percent": 0}),
        Row("Look-ahead 64 s", "rapc-dense", {"look_ahead_s": 64}),
        Row("Look-ahead 0", "rapc-dense", {"look_ahead_s": 0}),
    ),
    metrics=("mae", "f1"),
    split=replace(REFIT, train=REFIT.train + REFIT.val, val=("ukdale/1", "ukdale/4", "ukdale/5"), test=()),
    by_appliance=False,
)
"""`nilm table dense-ablation --data REFIT UKDALE` trains eight runs of three seeds."""

PRESETS = {
    "dense-ukdale": ON_UKDALE,
    "dense-redd": ON_REDD,
    "dense-refit": ON_REFIT,
    "dense-ablation": ABLATION,
}
