"""The tables and ablations of the GRU+BERT paper, on the splits of its section 4.3."""

from dataclasses import replace

from data_pipeline.appliances import APPLIANCES
from experiments.presets.spec import Preset, Row, Split

UKDALE = Split("ukdale", ("1:0%..80%", "3", "4", "5"), ("1:80%..100%",), ("2",), 1500)
# The paper validates on house 2, which also trains. Its segment 2 holds a dishwasher cycle and is kept out.
REDD = Split("redd", ("2:..seg1", "2:seg3..", "3", "4", "5", "6"), ("2:seg2",), ("1",))
_REDD_APPLIANCES = ("fridge", "microwave", "dishwasher")

_BERT = Row("BERT4NILM", "bert4nilm")
_ELECTRICITY = Row("ELECTRIcity", "electricity")
_PROPOSED = (Row("GRU+BERT", "gru-bert"), Row("Bi-GRU+BERT", "bigru-bert"))
_ALL = (Row("GRU+", "gru"), Row("LSTM+", "lstm"), Row("CNN", "seq2seq"), _BERT, _ELECTRICITY, *_PROPOSED)
_LONGER = tuple(Row(f"{row.label}, 60 epochs", row.model, epochs=60) for row in _PROPOSED)
_NO_CONVOLUTION = tuple(Row(f"{row.label}, no convolution", row.model, ("convolution=false",)) for row in _PROPOSED)
_GRU_LAST = (
    Row("BERT+GRU", "gru-bert", ("recurrence_last=true",)),
    Row("BERT+Bi-GRU", "bigru-bert", ("recurrence_last=true",)),
)

# Every sample is scored: that, and not dropping each segment's tail, gives Table 12's always-off rows.
_ukdale = Preset(
    "",
    _ALL + _LONGER,
    ("accuracy", "f1", "mre", "mae"),
    UKDALE,
    labels="cleaned",
    edges="pad",
    separately=True,
    by_appliance=True,
    published="grubert-ukdale",
    quoted_only=("CTA-BERT",),
)
_redd = replace(_ukdale, rows=_ALL, split=REDD, appliances=_REDD_APPLIANCES, published="grubert-redd")
_TEXT_ONLY = ("The paper's text gives F1 for some of these bars. The others have no published number.",)


def _ablation(base: Preset, title: str, rows: tuple[Row, ...]) -> Preset:
    return replace(
        base,
        title=title,
        rows=_PROPOSED + rows,
        appliances=("fridge", "microwave"),
        notes=_TEXT_ONLY,
        quoted_only=(),
    )


PRESETS = {
    "grubert-3": replace(
        _ukdale,
        title="GRU+BERT Table 3: scores on the training houses, and training time",
        rows=(_BERT, _ELECTRICITY, *_PROPOSED),
        metrics=("epochs", "accuracy", "f1", "mae_share", "mre", "minutes"),
        scored_on="train",
        published="",
        notes=("The paper's MRE passes 1, so it is another quantity than ours. Its times are on an A100.",),
    ),
    "grubert-4": Preset(
        "GRU+BERT Table 4: complexity",
        (_BERT, *_PROPOSED, _ELECTRICITY),
        ("parameters", "mflops", "inference_mb", "latency_ms"),
        appliances=("fridge",),
        passes=100,
        notes=(
            "Our parameter counts are those of the authors' code, about 42,000 above the paper's. The paper's FLOPs "
            "are far above one window's cost, and its latency is its CPU column. Our ELECTRIcity row is the network "
            "that predicts, without the generator.",
        ),
    ),
    **{
        f"grubert-{number}": replace(_ukdale, title=f"GRU+BERT Table {number}: UK-DALE, {name}", appliances=(name,))
        for number, name in enumerate(("kettle", "fridge", "washing_machine", "microwave", "dishwasher"), 5)
    },
    "grubert-10": replace(
        _ukdale,
        title="GRU+BERT Table 10: UK-DALE, mean over appliances",
        appliances=APPLIANCES,
        by_appliance=False,
    ),
    "grubert-11": replace(
        _redd,
        title="GRU+BERT Table 11: REDD",
        notes=("The paper's means for the quoted baselines include a fourth appliance.",),
    ),
    "grubert-12": replace(
        _ukdale,
        title="GRU+BERT Table 12: trained on UK-DALE, tested on REDD",
        rows=(_BERT, *_PROPOSED),
        appliances=_REDD_APPLIANCES,
        scored_on=REDD,
        published="",
    ),
    "grubert-conv-ukdale": _ablation(_ukdale, "GRU+BERT Figures 9-10: no convolution, UK-DALE", _NO_CONVOLUTION),
    "grubert-conv-redd": _ablation(_redd, "GRU+BERT Figures 11-12: no convolution, REDD", _NO_CONVOLUTION),
    "grubert-order-ukdale": _ablation(_ukdale, "GRU+BERT Figures 13-14: the GRU last, UK-DALE", _GRU_LAST),
    "grubert-order-redd": _ablation(_redd, "GRU+BERT Figures 15-16: the GRU last, REDD", _GRU_LAST),
}
