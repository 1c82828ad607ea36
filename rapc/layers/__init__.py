"""Layers that every model shares, written for speed on a CPU as well as on accelerators."""

from rapc.layers.attention import attend, dropout
from rapc.layers.batch_norm import BatchNorm
from rapc.layers.convolution import Conv, conv, patches
from rapc.layers.device import tuned_for_cpu
from rapc.layers.pooling import SEQ2POINT, ConvStack, max_pool, peak
from rapc.layers.projection import Linear, project
from rapc.layers.sliding import Sliding

__all__ = [
    "SEQ2POINT",
    "BatchNorm",
    "Conv",
    "ConvStack",
    "Linear",
    "Sliding",
    "attend",
    "conv",
    "dropout",
    "max_pool",
    "patches",
    "peak",
    "project",
    "tuned_for_cpu",
]
