"""The kind of appliance that a folder of plug traces holds, going by the folder's name."""

import re

from data_pipeline.appliances import canonical

# These are the names that Tracebase and users give each kind, in lower case and without separators.
_SPELLINGS = {
    "fridge": ("fridge", "refrigerator", "fridgefreezer", "refrigeratorfreezer"),
    "freezer": ("freezer", "chestfreezer", "deepfreezer"),
    "washing_machine": ("washingmachine", "washer", "clotheswasher"),
    "dishwasher": ("dishwasher",),
    "microwave": ("microwave", "microwaveoven"),
    "kettle": ("kettle", "waterkettle", "electrickettle"),
    "tumble_dryer": ("tumbledryer", "dryer", "laundrydryer", "clothesdryer", "heatpumpdryer"),
    "washer_dryer": ("washerdryer", "washdryer"),
    "car_charger": ("carcharger", "car", "ev", "evcharger", "evse", "electriccar", "electricvehicle", "wallbox"),
    "electric_shower": ("electricshower", "shower"),
    "heating_cooling": ("heatingcooling", "heatpump", "ac", "aircon", "airconditioner", "airconditioning", "hvac"),
}
_KINDS = {spelling: kind for kind, spellings in _SPELLINGS.items() for spelling in spellings}
_SEPARATORS = re.compile(r"[\W_]")
# This is where a word begins inside a name such as `VacuumCleaner`.
_CAMEL_CASE_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])")


def kind_of(folder_name: str) -> str:
    """Return the kind in our spelling, so `Fridge Freezers` is `fridge`. An unknown name is put in snake case.

    A table's column `washer dryer` is a washing machine, but a folder is not, as drying would pass for washing.
    """
    spelling = _SEPARATORS.sub("", folder_name.lower()).replace("drier", "dryer")
    known = _KINDS.get(spelling) or _KINDS.get(spelling.removesuffix("s"))
    return known or canonical(_CAMEL_CASE_BREAK.sub(" ", folder_name))
