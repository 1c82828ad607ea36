"""A convolutional network's activations for every window of a recording, without working out their overlap again."""

from typing import Self

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from rapc.layers.convolution import padded_conv, same_padding


class Sliding(struct.PyTreeNode):
    """Stands for [windows, length, channels], where each window starts one sample after the last.

    Only the positions that have felt a window's zero padding are its own: `left` and `right`, [windows, any,
    channels]. Any other position `p` of window `w` is `shared[0, w + p * step]`. Map a function over it as over any
    tree, if that function treats each position alone.
    """

    left: Array
    shared: Array
    right: Array
    length: int = struct.field(pytree_node=False)
    step: int = struct.field(pytree_node=False)

    @classmethod
    def over(cls, x: Array, length: int) -> Self:
        """All windows of `length` in [1, time, channels]."""
        nothing = jnp.zeros((x.shape[1] - length + 1, 0, x.shape[2]), x.dtype)
        return cls(nothing, x, nothing, length, 1)

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.left), self.length, self.left.shape[2]

    def positions(self, start: int, stop: int) -> Array:
        """[windows, stop - start, channels]."""
        first, last = self.left.shape[1], self.length - self.right.shape[1]
        middle = range(max(start, first), min(stop, last))
        shared = [self.shared[0, at * self.step : at * self.step + len(self.left), None] for at in middle]
        right = self.right[:, max(start - last, 0) : max(stop - last, 0)]
        return jnp.concatenate([self.left[:, start:stop], *shared, right], axis=1)

    def __add__(self, other: Self) -> Self:
        """`other` has edges no wider than these."""
        left, right = self.left.shape[1], self.length - self.right.shape[1]
        widened = other.replace(left=other.positions(0, left), right=other.positions(right, self.length))
        return jax.tree.map(jnp.add, self, widened)

    def conv(self, kernel: Array, stride: int, dilation: int) -> Self:
        """`conv` of each window."""
        before, after = same_padding(self.length, len(kernel), stride, dilation)
        length, reach = -(-self.length // stride), (len(kernel) - 1) * dilation + 1

        def edge(start: int, stop: int) -> Array:
            if start == stop:
                return jnp.zeros((len(self.left), 0, kernel.shape[2]), kernel.dtype)
            first, last = start * stride - before, (stop - 1) * stride - before + reach
            padding = (max(-first, 0), max(last - self.length, 0))
            return padded_conv(self.positions(max(first, 0), last), kernel, stride, dilation, padding)

        left = min(-(-(self.left.shape[1] + before) // stride), length)
        right = max((self.length - self.right.shape[1] + before - reach) // stride + 1, left)
        shared = padded_conv(self.shared, kernel, 1, dilation * self.step, (before * self.step, after * self.step))
        shared = shared[:, : len(self.left) + (length - 1) * stride * self.step]
        return type(self)(edge(0, left), shared, edge(right, length), length, stride * self.step)
