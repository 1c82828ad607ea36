"""The papers' tables and the project's benchmarks as data, and the launcher that runs them."""

from experiments.tables import dense, gru_bert, rapc_net

PRESETS = dense.PRESETS | rapc_net.PRESETS | gru_bert.PRESETS
