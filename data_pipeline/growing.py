"""An array that is built a piece at a time."""

import numpy as np
from jaxtyping import Shaped


class GrowingArray:
    """A one-dimensional array that grows in place.

    Concatenating a list of pieces would hold every value twice, whereas the system resizes a large block of memory
    without copying it. Room for the `expected` length is reserved at once, which is faster than adding it later.
    """

    def __init__(self, dtype: type, expected: int = 0) -> None:
        self._dtype = dtype
        self._array: np.ndarray = np.empty(expected, dtype)
        self._length = 0

    def extend(self, piece: Shaped[np.ndarray, "values"], widen: bool = False) -> None:
        """Append a piece. With `widen`, a piece of higher precision raises the precision of the whole array."""
        if widen:
            self._array = self._array.astype(np.promote_types(self._array.dtype, piece.dtype), copy=False)
        end = self._length + len(piece)
        if end > len(self._array):
            self._array.resize(end, refcheck=False)
        with np.errstate(over="ignore"):
            self._array[self._length : end] = piece
        self._length = end

    def take(self) -> Shaped[np.ndarray, "values"]:
        """Return all that has been appended, and start again with an empty array."""
        array = self._array
        array.resize(self._length, refcheck=False)
        self._array = np.empty(0, self._dtype)
        self._length = 0
        return array
