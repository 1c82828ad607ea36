"""The kind of appliance that a folder of plug traces holds, going by the folder's name."""

import re
from collections.abc import Collection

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


def kinds_of_targets(names: Collection[str]) -> dict[str, str]:
    """Return the kind that each target appliance stands for, so a table's `heat_pump` learns from `heating_cooling`.

    No two targets share a kind. One whose kind is taken keeps its own name.
    """
    kinds: dict[str, str] = {}
    for name in names:
        is_taken = kind_of(name) in (*names, *kinds.values())
        kinds[name] = name if is_taken else kind_of(name)
    return kinds
