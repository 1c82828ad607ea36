"""The papers' tables and the project's benchmarks, as data. `nilm table NAME` runs the preset of that name."""

from experiments.presets import dense, gru_bert, rapc_net

PRESETS = dense.PRESETS | rapc_net.PRESETS | gru_bert.PRESETS
