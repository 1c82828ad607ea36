"""Each paper's tables as data, and the launcher that runs them."""

from experiments.tables import gru_bert, rapc_net

PRESETS = rapc_net.PRESETS | gru_bert.PRESETS
