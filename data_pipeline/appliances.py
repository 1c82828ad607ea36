"""The appliances that the papers study, and the names that data sets give them."""

import unicodedata

import numpy as np

APPLIANCES = ("fridge", "washing_machine", "dishwasher", "microwave", "kettle")

# RAPC-Net's Table 1. GRU+BERT's Table 2 has the same values.
THRESHOLDS_W = dict(zip(APPLIANCES, (50.0, 20.0, 10.0, 200.0, 2000.0), strict=True))
DEFAULT_THRESHOLD_W = 20.0

_SPELLINGS = {name.replace("_", ""): name for name in APPLIANCES} | {
    "refrigerator": "fridge",
    "washer": "washing_machine",
    "washerdryer": "washing_machine",
}


def running_w(thresholds_w: np.ndarray) -> np.ndarray:
    """The power from which an appliance is at work. Many kettles never reach the threshold that scores them."""
    return np.minimum(thresholds_w, 200)


def canonical(name: str) -> str:
    """A column's or an appliance's name in snake case: `Dish Washer` is `dishwasher`."""
    letters = unicodedata.normalize("NFC", name.lower())
    # Marks are kept with letters and numbers, as many scripts write their vowels with them.
    words = "".join(letter if unicodedata.category(letter)[0] in "LMN" else " " for letter in letters).split()
    return _SPELLINGS.get("".join(words), "_".join(words))
