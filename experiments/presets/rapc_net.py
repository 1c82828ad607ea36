"""The tables of the RAPC-Net paper, on the partitions of its Table 2."""

from dataclasses import replace

from experiments.presets.spec import Preset, Row, Split

HOUSE_9 = Split(
    "refit", ("9:2014-09-01..2014-09-24",), ("9:2014-09-25..2014-09-30",), ("9:2015-04-12..2015-04-16",), 24
)
CASE_1 = Split(
    "refit",
    ("2:2014-09-01..2014-09-30", "3:2014-11-01..2014-11-30", "5:2014-10-01..2014-10-31"),
    ("9:2014-12-01..2014-12-21",),
    ("20:2015-01-01..2015-01-10",),
    91,
)
CASE_2 = Split(
    "refit",
    ("3:2014-11-01..2014-11-30", "9:2014-12-01..2014-12-30", "20:2015-01-01..2015-01-30"),
    ("2:2014-09-01..2014-09-20",),
    ("5:2014-10-01..2014-10-10",),
    90,
)

# Section 4.3 varies one number at a time about a reference whose lambda_agg is 0.2, not the final 0.3.
_SENSITIVITY = {
    "S0 reference": "",
    "S1 λ_agg=0.1": "lambda_agg=0.1",
    "S2 λ_agg=0.3": "lambda_agg=0.3",
    "S3 λ_over=0.05": "lambda_over=0.05",
    "S4 λ_over=0.2": "lambda_over=0.2",
    "S5 α_max=2.5": "alpha_max=2.5",
    "S6 α_max=4.5": "alpha_max=4.5",
    "S7 β_max=10": "beta_max=10",
    "S8 β_max=30": "beta_max=30",
    "λ_agg=0.4": "lambda_agg=0.4",
    "λ_agg=0.5": "lambda_agg=0.5",
}
_NO_AAW = "alpha_max=1,beta_max=0"
_ABLATION = {
    "M1": f"lambda_res=0,lambda_agg=0,lambda_over=0,{_NO_AAW}",
    "M2": f"lambda_agg=0,lambda_over=0,{_NO_AAW}",
    "M3": "lambda_res=0,lambda_agg=0,lambda_over=0",
    "M4": f"lambda_over=0,{_NO_AAW}",
    "M5": f"lambda_agg=0,{_NO_AAW}",
    "M6": _NO_AAW,
    "M7": "",
}
_MODELS = (Row("CNN", "cnn"), Row("MA-NILM", "ma-nilm"), Row("MATNilm", "matnilm"), Row("RAPC-Net", "rapc"))
_EACH = ("mae", "rmse", "sae", "f1")
_JOINT = ("target_sum_mae", "over_ratio", "violation_wh")

_ablation = Preset(
    "RAPC-Net Table 5: ablation, appliance-level scores",
    tuple(Row(label, "rapc", numbers=numbers) for label, numbers in _ABLATION.items()),
    _EACH,
    HOUSE_9,
    seeds=(0, 1, 2),
    notes=(
        "M1 has none of the parts. M2: residual. M3: AAW. M4: residual and L_agg. M5: residual and L_over. "
        "M6: residual and both. M7: all four.",
    ),
)
_comparison = Preset("RAPC-Net Table 7: comparison, case 1", _MODELS, _EACH + _JOINT, CASE_1, seeds=(0, 1, 2))

PRESETS = {
    "rapc-3": Preset(
        "RAPC-Net Table 3: loss weights and AAW bounds, on the validation data",
        tuple(Row(label, "rapc", ("lambda_agg=0.2",), numbers) for label, numbers in _SENSITIVITY.items()),
        ("mae", "f1", *_JOINT),
        replace(HOUSE_9, test=()),
    ),
    "rapc-5": _ablation,
    "rapc-6": replace(_ablation, title="RAPC-Net Table 6: ablation, joint scores", metrics=_JOINT),
    "rapc-7": _comparison,
    "rapc-8": replace(_comparison, title="RAPC-Net Table 8: comparison, case 2", split=CASE_2),
    "rapc-9": Preset(
        "RAPC-Net Table 9: complexity",
        _MODELS,
        ("parameters", "mflops", "training_mb", "latency_ms"),
        notes=("The paper's memory and latency are those of TensorFlow 2.10 on an RTX 3060.",),
    ),
}
