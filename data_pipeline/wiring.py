"""Which meters measure each appliance, in each house of the public data sets.

Where an appliance has several meters, their power is added up. An appliance that a house does not meter is left out.
"""

from collections.abc import Sequence

from data_pipeline.choices import Fridges

Wiring = dict[str, list[int]]
"""The numbers of the meters of each appliance in one house."""

# These are the numbers of the columns `Appliance1` to `Appliance9`, and they are the same in every release. The cleaned
# release's README gives other plugs for houses 12 and 15, but its readings do not bear that out. House 4 has two
# washing machines, and there is no house 14.
REFIT_PLUGS: dict[int, Wiring] = {
    1: {"fridge": [1], "washing_machine": [5], "dishwasher": [6]},
    2: {"fridge": [1], "washing_machine": [2], "dishwasher": [3], "microwave": [5], "kettle": [8]},
    3: {"fridge": [2], "washing_machine": [6], "dishwasher": [5], "microwave": [8], "kettle": [9]},
    4: {"fridge": [3], "washing_machine": [4, 5], "microwave": [8], "kettle": [9]},
    5: {"fridge": [1], "washing_machine": [3], "dishwasher": [4], "microwave": [7], "kettle": [8]},
    6: {"washing_machine": [2], "dishwasher": [3], "microwave": [6], "kettle": [7]},
    7: {"fridge": [1], "washing_machine": [5], "dishwasher": [6], "kettle": [9]},
    8: {"fridge": [1], "washing_machine": [4], "microwave": [8], "kettle": [9]},
    9: {"fridge": [1], "washing_machine": [3], "dishwasher": [4], "microwave": [6], "kettle": [7]},
    10: {"fridge": [4], "washing_machine": [5], "dishwasher": [6], "microwave": [8]},
    11: {"fridge": [2], "washing_machine": [3], "dishwasher": [4], "microwave": [6], "kettle": [7]},
    12: {"fridge": [1], "microwave": [3], "kettle": [4]},
    13: {"washing_machine": [3], "dishwasher": [4], "microwave": [8], "kettle": [9]},
    15: {"fridge": [1], "washing_machine": [3], "dishwasher": [4], "microwave": [7], "kettle": [8]},
    16: {"fridge": [1], "washing_machine": [5], "dishwasher": [6]},
    17: {"fridge": [2], "washing_machine": [4], "microwave": [7], "kettle": [8]},
    18: {"fridge": [3], "washing_machine": [5], "dishwasher": [6], "microwave": [9]},
    19: {"fridge": [1], "washing_machine": [2], "microwave": [4], "kettle": [5]},
    20: {"fridge": [1], "washing_machine": [4], "dishwasher": [5], "microwave": [8], "kettle": [9]},
    21: {"fridge": [1], "washing_machine": [3], "dishwasher": [4], "kettle": [7]},
}
REFIT_HOUSES = tuple(REFIT_PLUGS)
# These are the plugs of all fridges and freezers, in the houses where that is more than `REFIT_PLUGS` has as `fridge`.
REFIT_COLD_PLUGS = {
    1: [1, 2, 3],
    3: [2, 3],
    4: [1, 2, 3],
    6: [1],
    7: [1, 2, 3],
    8: [1, 2],
    10: [3, 4],
    11: [1, 2],
    16: [1, 2],
    17: [1, 2],
    18: [1, 2, 3],
    20: [1, 2],
}
# Houses 1, 8, 9 and 18 have a washer-dryer, whose plug does not tell drying from washing, so they are not listed.
REFIT_DRYER_PLUGS = {3: [4], 5: [2], 7: [4], 15: [2], 17: [3], 20: [3], 21: [2]}

# These are the numbers of the files `channel_N.dat`. The labels of the channels vary between houses, so they are not
# used.
UKDALE_CHANNELS: dict[int, Wiring] = {
    1: {"fridge": [12], "washing_machine": [5], "dishwasher": [6], "microwave": [13], "kettle": [10]},
    2: {"fridge": [14], "washing_machine": [12], "dishwasher": [13], "microwave": [15], "kettle": [8]},
    3: {"kettle": [2]},
    4: {"fridge": [5], "kettle": [3]},
    5: {"fridge": [19], "washing_machine": [24], "dishwasher": [22], "microwave": [23], "kettle": [18]},
}
REDD_CHANNELS: dict[int, Wiring] = {
    1: {"fridge": [5], "washing_machine": [10, 20], "dishwasher": [6], "microwave": [11]},
    2: {"fridge": [9], "washing_machine": [7], "dishwasher": [10], "microwave": [6]},
    3: {"fridge": [7], "washing_machine": [13, 14], "dishwasher": [9], "microwave": [16]},
    4: {"washing_machine": [7], "dishwasher": [15]},
    5: {"fridge": [18], "washing_machine": [8, 9], "dishwasher": [20], "microwave": [3]},
    6: {"fridge": [8], "washing_machine": [4], "dishwasher": [9]},
}

# This is the kind of appliance on each of ECO's plugs, by house and plug. The plugs that are not listed are not read.
ECO_KINDS: dict[int, dict[int, str]] = {
    1: {1: "fridge", 2: "tumble_dryer", 3: "coffee_maker", 4: "kettle"},
    4: {1: "fridge", 5: "freezer", 7: "television", 8: "microwave"},
    5: {2: "coffee_maker", 4: "microwave", 5: "fridge", 6: "television", 8: "kettle"},
    6: {4: "coffee_maker", 5: "television", 6: "fridge", 7: "kettle"},
}


def refit_rewiring(house: int, appliances: Sequence[str], fridges: Fridges) -> Wiring:
    """Return what replaces or adds to a house's `REFIT_PLUGS`. A tumble dryer is read only if it is asked for."""
    rewiring = {}
    if fridges == "all" and house in REFIT_COLD_PLUGS:
        rewiring["fridge"] = REFIT_COLD_PLUGS[house]
    if "tumble_dryer" in appliances and house in REFIT_DRYER_PLUGS:
        rewiring["tumble_dryer"] = REFIT_DRYER_PLUGS[house]
    return rewiring
