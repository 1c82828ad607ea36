"""An array that is built a piece at a time."""

import numpy as np


class Growing:
    """Joining a list of pieces would hold every reading twice. This grows in place, which large blocks do for free."""

    def __init__(self, dtype: type) -> None:
        self._dtype = dtype
        self._array: np.ndarray = np.zeros(0, dtype)

    def extend(self, piece: np.ndarray, widen: bool = False) -> None:
        """With `widen`, a piece of more precision raises that of the whole array."""
        if widen:
            self._array = self._array.astype(np.promote_types(self._array.dtype, piece.dtype), copy=False)
        count = len(self._array)
        self._array.resize(count + len(piece), refcheck=False)
        with np.errstate(over="ignore"):
            self._array[count:] = piece

    def take(self) -> np.ndarray:
        """What has been added since the last call."""
        array, self._array = self._array, np.zeros(0, self._dtype)
        return array
