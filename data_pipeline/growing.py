"""An array that is built a piece at a time."""

import numpy as np


class Growing:
    """Joining a list of pieces would hold every reading twice. This grows in place, which large blocks do for free.

    Room that is taken at once, for an `expected` length, fills faster than room that is added later.
    """

    def __init__(self, dtype: type, expected: int = 0) -> None:
        self._dtype = dtype
        self._array: np.ndarray = np.empty(expected, dtype)
        self._count = 0

    def extend(self, piece: np.ndarray, widen: bool = False) -> None:
        """With `widen`, a piece of more precision raises that of the whole array."""
        if widen:
            self._array = self._array.astype(np.promote_types(self._array.dtype, piece.dtype), copy=False)
        end = self._count + len(piece)
        if end > len(self._array):
            self._array.resize(end, refcheck=False)
        with np.errstate(over="ignore"):
            self._array[self._count : end] = piece
        self._count = end

    def take(self) -> np.ndarray:
        """What has been added since the last call."""
        array = self._array
        array.resize(self._count, refcheck=False)
        self._array, self._count = np.empty(0, self._dtype), 0
        return array
