"""The tables and ablations of the GRU+BERT paper, on the splits of its section 4.3.

The paper trains one network for each appliance, so a table needs one run for each row and appliance.
"""

from dataclasses import replace

from experiments.presets.spec import Preset, Row, Split

UKDALE = Split(dataset="ukdale", train=("1:0%..80%", "3", "4", "5"), val=("1:80%..100%",), test=("2",), train_days=1500)
# The paper validates on house 2, which also trains. Its segment 2 holds a dishwasher cycle and is kept out.
REDD = Split(dataset="redd", train=("2:..seg1", "2:seg3..", "3", "4", "5", "6"), val=("2:seg2",), test=("1",))
REDD_APPLIANCES = ("fridge", "microwave", "dishwasher")

BERT4NILM = Row("BERT4NILM", "bert4nilm")
ELECTRICITY = Row("ELECTRIcity", "electricity")
PROPOSED = (Row("GRU+BERT", "gru-bert"), Row("Bi-GRU+BERT", "bigru-bert"))
ALL_MODELS = (Row("GRU+", "gru"), Row("LSTM+", "lstm"), Row("CNN", "seq2seq"), BERT4NILM, ELECTRICITY, *PROPOSED)
TRAINED_LONGER = (
    Row("GRU+BERT, 60 epochs", "gru-bert", epochs=60),
    Row("Bi-GRU+BERT, 60 epochs", "bigru-bert", epochs=60),
)
NO_CONVOLUTION = (
    Row("GRU+BERT, no convolution", "gru-bert", {"convolution": False}),
    Row("Bi-GRU+BERT, no convolution", "bigru-bert", {"convolution": False}),
)
GRU_LAST = (
    Row("BERT+GRU", "gru-bert", {"recurrence_last": True}),
    Row("BERT+Bi-GRU", "bigru-bert", {"recurrence_last": True}),
)

# What the tables on each data set share.
_ON_UKDALE = Preset(
    title="",
    rows=ALL_MODELS + TRAINED_LONGER,
    metrics=("accuracy", "f1", "mre", "mae"),
    split=UKDALE,
    labels="cleaned",
    # Scoring every sample, and not dropping each segment's tail, is what gives Table 12's always-off rows.
    edges="pad",
    network_per_appliance=True,
    by_appliance=True,
    published_file="grubert-ukdale",
    quoted_only=("CTA-BERT",),
)
_ON_REDD = replace(_ON_UKDALE, rows=ALL_MODELS, split=REDD, appliances=REDD_APPLIANCES, published_file="grubert-redd")


def _one_appliance(number: int, appliance: str) -> Preset:
    return replace(_ON_UKDALE, title=f"GRU+BERT Table {number}: UK-DALE, {appliance}", appliances=(appliance,))


def _ablation(base: Preset, title: str, changed_rows: tuple[Row, ...]) -> Preset:
    return replace(
        base,
        title=title,
        rows=PROPOSED + changed_rows,
        appliances=("fridge", "microwave"),
        notes=("The paper's text gives F1 for some of these bars. The others have no published number.",),
        quoted_only=(),
    )


TABLE_3 = replace(
    _ON_UKDALE,
    title="GRU+BERT Table 3: scores on the training houses, and training time",
    rows=(BERT4NILM, ELECTRICITY, *PROPOSED),
    metrics=("epochs", "accuracy", "f1", "mae_share", "mre", "minutes"),
    scored_on="train",
    published_file=None,
    notes=("The paper's MRE passes 1, so it is another quantity than ours. Its times are on an A100.",),
)
"""`nilm table grubert-3 --data UKDALE` scores 20 of the runs of Tables 5-9 on their training houses."""

TABLE_4 = Preset(
    title="GRU+BERT Table 4: complexity",
    rows=(BERT4NILM, *PROPOSED, ELECTRICITY),
    metrics=("parameters", "mflops", "inference_mb", "latency_ms"),
    appliances=("fridge",),
    passes=100,
    notes=(
        "Our parameter counts are those of the authors' code, about 42,000 above the paper's. The paper's FLOPs "
        "are far above one window's cost, and its latency is its CPU column. Our ELECTRIcity row is the network "
        "that predicts, without the generator.",
    ),
)
"""`nilm table grubert-4` measures four untrained networks, and needs no data."""

TABLE_5 = _one_appliance(5, "kettle")
"""`nilm table grubert-5 --data UKDALE` trains nine runs."""

TABLE_6 = _one_appliance(6, "fridge")
"""`nilm table grubert-6 --data UKDALE` trains nine runs."""

TABLE_7 = _one_appliance(7, "washing_machine")
"""`nilm table grubert-7 --data UKDALE` trains nine runs."""

TABLE_8 = _one_appliance(8, "microwave")
"""`nilm table grubert-8 --data UKDALE` trains nine runs."""

TABLE_9 = _one_appliance(9, "dishwasher")
"""`nilm table grubert-9 --data UKDALE` trains nine runs."""

TABLE_10 = replace(_ON_UKDALE, title="GRU+BERT Table 10: UK-DALE, mean over appliances", by_appliance=False)
"""`nilm table grubert-10 --data UKDALE` averages the 45 runs of Tables 5-9."""

TABLE_11 = replace(
    _ON_REDD,
    title="GRU+BERT Table 11: REDD",
    notes=("The paper's means for the quoted baselines include a fourth appliance.",),
)
"""`nilm table grubert-11 --data REDD` trains 21 runs on REDD's segment files."""

TABLE_12 = replace(
    _ON_UKDALE,
    title="GRU+BERT Table 12: trained on UK-DALE, tested on REDD",
    rows=(BERT4NILM, *PROPOSED),
    appliances=REDD_APPLIANCES,
    scored_on=REDD,
    published_file=None,
)
"""`nilm table grubert-12 --data UKDALE REDD` scores nine of the runs of Tables 5-9 on REDD."""

CONVOLUTION_ON_UKDALE = _ablation(_ON_UKDALE, "GRU+BERT Figures 9-10: no convolution, UK-DALE", NO_CONVOLUTION)
"""`nilm table grubert-conv-ukdale --data UKDALE` needs eight runs, of which Tables 6 and 8 have four."""

CONVOLUTION_ON_REDD = _ablation(_ON_REDD, "GRU+BERT Figures 11-12: no convolution, REDD", NO_CONVOLUTION)
"""`nilm table grubert-conv-redd --data REDD` needs eight runs, of which Table 11 has four."""

ORDER_ON_UKDALE = _ablation(_ON_UKDALE, "GRU+BERT Figures 13-14: the GRU last, UK-DALE", GRU_LAST)
"""`nilm table grubert-order-ukdale --data UKDALE` needs eight runs, of which Tables 6 and 8 have four."""

ORDER_ON_REDD = _ablation(_ON_REDD, "GRU+BERT Figures 15-16: the GRU last, REDD", GRU_LAST)
"""`nilm table grubert-order-redd --data REDD` needs eight runs, of which Table 11 has four."""

PRESETS = {
    "grubert-3": TABLE_3,
    "grubert-4": TABLE_4,
    "grubert-5": TABLE_5,
    "grubert-6": TABLE_6,
    "grubert-7": TABLE_7,
    "grubert-8": TABLE_8,
    "grubert-9": TABLE_9,
    "grubert-10": TABLE_10,
    "grubert-11": TABLE_11,
    "grubert-12": TABLE_12,
    "grubert-conv-ukdale": CONVOLUTION_ON_UKDALE,
    "grubert-conv-redd": CONVOLUTION_ON_REDD,
    "grubert-order-ukdale": ORDER_ON_UKDALE,
    "grubert-order-redd": ORDER_ON_REDD,
}
