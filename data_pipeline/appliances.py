"""The appliances that the papers study, their thresholds, and the names that data sets give them."""

import unicodedata

# An appliance is ON from this power. RAPC-Net's Table 1 and GRU+BERT's Table 2 give the same values.
THRESHOLDS_W = {
    "fridge": 50.0,
    "washing_machine": 20.0,
    "dishwasher": 10.0,
    "microwave": 200.0,
    "kettle": 2000.0,
}
APPLIANCES = tuple(THRESHOLDS_W)
# The shipped weights know these too. `heating_cooling` is heat pumps and air conditioners, and no resistive heater.
LARGE_THRESHOLDS_W = {
    "tumble_dryer": 50.0,
    "car_charger": 200.0,
    "electric_shower": 200.0,
    "heating_cooling": 200.0,
}
# The simulator can teach a model any of these, also where no training house meters it.
SIMULATED_APPLIANCES = (*APPLIANCES, *LARGE_THRESHOLDS_W)
# This is the threshold of any other appliance.
DEFAULT_THRESHOLD_W = 20.0

# The keys are written without spaces or underscores.
_SPELLINGS = {
    "washingmachine": "washing_machine",
    "washer": "washing_machine",
    "washerdryer": "washing_machine",
    "fridge": "fridge",
    "refrigerator": "fridge",
    "dishwasher": "dishwasher",
    "microwave": "microwave",
    "kettle": "kettle",
}
# These are Unicode's letters, marks and numbers. Marks count because many scripts write their vowels with them.
_WORD_CATEGORIES = ("L", "M", "N")


def default_threshold_w(name: str) -> float:
    """Return the power from which an appliance is ON, unless the user says otherwise."""
    return (THRESHOLDS_W | LARGE_THRESHOLDS_W).get(name, DEFAULT_THRESHOLD_W)


def canonical(name: str) -> str:
    """Return a column's or an appliance's name in snake case, and in our spelling: `Dish Washer` is `dishwasher`."""
    characters = []
    for character in unicodedata.normalize("NFC", name.lower()):
        is_in_word = unicodedata.category(character).startswith(_WORD_CATEGORIES)
        characters.append(character if is_in_word else " ")
    words = "".join(characters).split()
    return _SPELLINGS.get("".join(words), "_".join(words))
