"""A layer's activations for every window of a recording, with the part that the windows share stored once."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import ArrayLike, Float, ScalarLike, Shaped


@dataclass(frozen=True)
class Sliding:
    """Stands for an array [windows, length, channels], where each window starts one sample after the one before.

    A convolution gives the same value in every window that holds its whole receptive field. Only the positions near a
    window's ends, which have seen its zero padding, differ from window to window. Those are `left` and `right`. Any
    other position `p` of window `w` is `shared[0, w + p * total_stride]`.

    For example, after one same-padded convolution of size 3 over windows of 5 samples, `left` holds position 0 of every
    window and `right` holds position 4. Positions 1 to 3 of window `w` are `shared[0, w + 1 : w + 4]`.
    """

    left: Shaped[Array, "windows left_length channels"]
    shared: Shaped[Array, "1 time channels"]
    right: Shaped[Array, "windows right_length channels"]
    length: int
    total_stride: int

    @classmethod
    def over(cls, recording: Float[Array, "time channels"], length: int) -> Self:
        """All windows of `length` samples in a recording."""
        time, channels = recording.shape
        no_edge = jnp.zeros((time - length + 1, 0, channels), recording.dtype)
        return cls(no_edge, recording[None], no_edge, length, total_stride=1)

    @property
    def shape(self) -> tuple[int, int, int]:
        windows, _, channels = self.left.shape
        return windows, self.length, channels

    @property
    def shared_range(self) -> range:
        """The positions that lie in `shared`."""
        return range(self.left.shape[1], self.length - self.right.shape[1])

    def positions(self, start: int, stop: int) -> Shaped[Array, "windows positions channels"]:
        """Positions `start` to `stop` of every window, as an ordinary array."""
        windows, shared_range = len(self.left), self.shared_range
        pieces = [self.left[:, start:stop]]
        for position in range(max(start, shared_range.start), min(stop, shared_range.stop)):
            offset = position * self.total_stride
            pieces.append(self.shared[0, offset : offset + windows, None])
        pieces.append(self.right[:, max(start - shared_range.stop, 0) : max(stop - shared_range.stop, 0)])
        return jnp.concatenate(pieces, axis=1)

    def conv(
        self,
        kernel: Float[Array, "kernel_size channels features"],
        stride: int,
        dilation: int,
        padding: tuple[int, int],
        precision: lax.PrecisionLike,
    ) -> Self:
        """The convolution of each window, with `padding` zeros before and after it."""
        convolve = partial(lax.conv_general_dilated, dimension_numbers=("NWC", "WIO", "NWC"), precision=precision)
        windows, (before, after) = len(self.left), padding
        receptive_field = (len(kernel) - 1) * dilation + 1
        length = (before + self.length + after - receptive_field) // stride + 1

        def convolve_edge(start: int, stop: int) -> Array:
            """Output positions `start` to `stop`, computed window by window."""
            if start == stop:
                return jnp.zeros((windows, 0, kernel.shape[2]), kernel.dtype)
            first_input = start * stride - before
            stop_input = (stop - 1) * stride - before + receptive_field
            edge_padding = (max(-first_input, 0), max(stop_input - self.length, 0))
            inputs = self.positions(max(first_input, 0), stop_input)
            return convolve(inputs, kernel, (stride,), [edge_padding], rhs_dilation=(dilation,))

        # An output is shared if all of its inputs are.
        shared_start = min(math.ceil((self.shared_range.start + before) / stride), length)
        shared_stop = max((self.shared_range.stop + before - receptive_field) // stride + 1, shared_start)

        # Some window needs every offset, so the stride is not taken here. It spaces the next layer's inputs instead.
        spacing, total_stride = self.total_stride, self.total_stride * stride
        shared_padding = (before * spacing, after * spacing)
        shared = convolve(self.shared, kernel, (1,), [shared_padding], rhs_dilation=(dilation * spacing,))
        shared = shared[:, : windows + (length - 1) * total_stride]

        left, right = convolve_edge(0, shared_start), convolve_edge(shared_stop, length)
        return type(self)(left, shared, right, length, total_stride)


def map_positions(
    function: Callable[..., Array], *operands: Sliding | ScalarLike | Shaped[ArrayLike, "1 1 _"]
) -> Sliding:
    """Apply a function that treats each position alone, such as a sum or a ReLU.

    The `Sliding` operands have one length and one stride. The others are the same for all windows and positions.
    """
    slidings = [operand for operand in operands if isinstance(operand, Sliding)]
    length = slidings[0].length
    shared_start = max(sliding.shared_range.start for sliding in slidings)
    shared_stop = max(min(sliding.shared_range.stop for sliding in slidings), shared_start)

    def apply_to(part: Callable[[Sliding], Array]) -> Array:
        return function(*(part(operand) if isinstance(operand, Sliding) else operand for operand in operands))

    return replace(
        slidings[0],
        left=apply_to(lambda sliding: sliding.positions(0, shared_start)),
        shared=apply_to(lambda sliding: sliding.shared),
        right=apply_to(lambda sliding: sliding.positions(shared_stop, length)),
    )
