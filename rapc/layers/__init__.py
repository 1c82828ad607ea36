"""The few layers that the models share and that Flax does not have."""

from rapc.layers.attention import DotProductAttention
from rapc.layers.conv_stack import SEQ2POINT, ConvLayer, ConvStack
from rapc.layers.dropout import Dropout
from rapc.layers.every_window import map_windows
from rapc.layers.pooling import max_pool, safe_max
from rapc.layers.sliding import Sliding

__all__ = [
    "SEQ2POINT",
    "ConvLayer",
    "ConvStack",
    "DotProductAttention",
    "Dropout",
    "Sliding",
    "map_windows",
    "max_pool",
    "safe_max",
]
