"""The papers' tables and the project's benchmarks as data. Importing them does not load JAX."""

from experiments.presets import dense, gru_bert, rapc_net

PRESETS = dense.PRESETS | rapc_net.PRESETS | gru_bert.PRESETS
