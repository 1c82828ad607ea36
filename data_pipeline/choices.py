"""The words that options about data can take.

The command line needs them for `nilm --help`, so they live in a module that imports no array library.
"""

from typing import Literal

Labels = Literal["raw", "cleaned"]
"""How targets are made from plug readings: as they were read, or by the rules of the GRU+BERT paper's Table 2."""

Augmentation = Literal["none", "activations", "loads", "all", "gentle"]
"""How training windows are changed. `data_pipeline.augmentation.Augmented` describes each kind."""

UkdaleMains = Literal["active", "channel-1"]
"""Which meter is UK-DALE's aggregate: the active power of `mains.dat` where a house has it, or always channel 1."""

Fridges = Literal["one", "all"]
"""What `fridge` stands for in a data set: one plug, as the papers take it, or all of a house's fridges and freezers."""
