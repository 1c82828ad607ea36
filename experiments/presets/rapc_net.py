"""The tables of the RAPC-Net paper, on the partitions of its Table 2."""

from dataclasses import replace

from experiments.presets.spec import Preset, Row, Split

HOUSE_9 = Split(
    dataset="refit",
    train=("9:2014-09-01..2014-09-24",),
    val=("9:2014-09-25..2014-09-30",),
    test=("9:2015-04-12..2015-04-16",),
    train_days=24,
)
CASE_1 = Split(
    dataset="refit",
    train=("2:2014-09-01..2014-09-30", "3:2014-11-01..2014-11-30", "5:2014-10-01..2014-10-31"),
    val=("9:2014-12-01..2014-12-21",),
    test=("20:2015-01-01..2015-01-10",),
    train_days=91,
)
CASE_2 = Split(
    dataset="refit",
    train=("3:2014-11-01..2014-11-30", "9:2014-12-01..2014-12-30", "20:2015-01-01..2015-01-30"),
    val=("2:2014-09-01..2014-09-20",),
    test=("5:2014-10-01..2014-10-10",),
    train_days=90,
)

APPLIANCE_METRICS = ("mae", "rmse", "sae", "f1")
JOINT_METRICS = ("target_sum_mae", "over_ratio", "violation_wh")
MODELS = (Row("CNN", "cnn"), Row("MA-NILM", "ma-nilm"), Row("MATNilm", "matnilm"), Row("RAPC-Net", "rapc"))

# Section 4.3 varies one value at a time about a reference whose lambda_agg is 0.2, not the final 0.3.
SENSITIVITY_REFERENCE = {"lambda_agg": 0.2}
SENSITIVITY: dict[str, dict[str, float]] = {
    "S0 reference": {},
    "S1 λ_agg=0.1": {"lambda_agg": 0.1},
    "S2 λ_agg=0.3": {"lambda_agg": 0.3},
    "S3 λ_over=0.05": {"lambda_over": 0.05},
    "S4 λ_over=0.2": {"lambda_over": 0.2},
    "S5 α_max=2.5": {"alpha_max": 2.5},
    "S6 α_max=4.5": {"alpha_max": 4.5},
    "S7 β_max=10": {"beta_max": 10.0},
    "S8 β_max=30": {"beta_max": 30.0},
    "λ_agg=0.4": {"lambda_agg": 0.4},
    "λ_agg=0.5": {"lambda_agg": 0.5},
}

# Each of RAPC-Net's four parts can be switched off by traced settings, so the whole ablation is one run.
NO_RESIDUAL = {"lambda_res": 0.0}
NO_AGGREGATE_TERM = {"lambda_agg": 0.0}
NO_OVERESTIMATION_TERM = {"lambda_over": 0.0}
NO_AAW = {"alpha_max": 1.0, "beta_max": 0.0}  # The appliance-aware weights are then all 1.
ABLATION: dict[str, dict[str, float]] = {
    "M1": NO_RESIDUAL | NO_AGGREGATE_TERM | NO_OVERESTIMATION_TERM | NO_AAW,
    "M2": NO_AGGREGATE_TERM | NO_OVERESTIMATION_TERM | NO_AAW,
    "M3": NO_RESIDUAL | NO_AGGREGATE_TERM | NO_OVERESTIMATION_TERM,
    "M4": NO_OVERESTIMATION_TERM | NO_AAW,
    "M5": NO_AGGREGATE_TERM | NO_AAW,
    "M6": NO_AAW,
    "M7": {},
}

TABLE_3 = Preset(
    title="RAPC-Net Table 3: loss weights and AAW bounds, on the validation data",
    rows=tuple(Row(label, "rapc", SENSITIVITY_REFERENCE, hparams) for label, hparams in SENSITIVITY.items()),
    metrics=("mae", "f1", *JOINT_METRICS),
    split=replace(HOUSE_9, test=()),
)
"""`nilm table rapc-3 --data REFIT` trains one run of 11 members on 24 days."""

TABLE_5 = Preset(
    title="RAPC-Net Table 5: ablation, appliance-level scores",
    rows=tuple(Row(label, "rapc", hparams=hparams) for label, hparams in ABLATION.items()),
    metrics=APPLIANCE_METRICS,
    split=HOUSE_9,
    seeds=(0, 1, 2),
    notes=(
        "M1 has none of the parts. M2: residual. M3: AAW. M4: residual and L_agg. M5: residual and L_over. "
        "M6: residual and both. M7: all four.",
    ),
)
"""`nilm table rapc-5 --data REFIT` trains one run of 21 members on 24 days."""

TABLE_6 = replace(TABLE_5, title="RAPC-Net Table 6: ablation, joint scores", metrics=JOINT_METRICS)
"""`nilm table rapc-6 --data REFIT` shows other scores of Table 5's run."""

TABLE_7 = Preset(
    title="RAPC-Net Table 7: comparison, case 1",
    rows=MODELS,
    metrics=APPLIANCE_METRICS + JOINT_METRICS,
    split=CASE_1,
    seeds=(0, 1, 2),
)
"""`nilm table rapc-7 --data REFIT` trains four runs of three seeds on 91 days."""

TABLE_8 = replace(TABLE_7, title="RAPC-Net Table 8: comparison, case 2", split=CASE_2)
"""`nilm table rapc-8 --data REFIT` trains four runs of three seeds on 90 days."""

TABLE_9 = Preset(
    title="RAPC-Net Table 9: complexity",
    rows=MODELS,
    metrics=("parameters", "mflops", "training_mb", "latency_ms"),
    notes=("The paper's memory and latency are those of TensorFlow 2.10 on an RTX 3060.",),
)
"""`nilm table rapc-9` measures four untrained networks, and needs no data."""

PRESETS = {
    "rapc-3": TABLE_3,
    "rapc-5": TABLE_5,
    "rapc-6": TABLE_6,
    "rapc-7": TABLE_7,
    "rapc-8": TABLE_8,
    "rapc-9": TABLE_9,
}
