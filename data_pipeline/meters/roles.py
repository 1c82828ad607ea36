"""Which of a table's columns add up to the home's use."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from data_pipeline.errors import InputError
from data_pipeline.meters import words
from data_pipeline.meters.headings import ROW_NUMBERS, TEXT, UNSTATED, Column, Role, has_word, words_of
from data_pipeline.meters.notes import listed
from data_pipeline.meters.options import Reading
from data_pipeline.meters.time_columns import find_named
from data_pipeline.meters.units import APPARENT

# Power is preferred to energy, which a meter counts in steps.
_QUANTITIES = ("power", UNSTATED, "energy")
_HOME = "the whole home's power"
_NAME_IT = "Name it with --column, or name several to add them up."

Chosen = dict[int, Column]


def _flagged(columns: Sequence[Column], wanted: Sequence[str], flag: str, role: Role, options: Reading) -> Chosen:
    chosen = {}
    for name in wanted:
        at = find_named([column.heading for column in columns], name, flag)
        column = columns[at]
        # A name may mislead, and a flag may then overrule it. A stated unit does not.
        is_overruled = options.unit and (column.unit is None or column.quantity == APPARENT) and column.quantity != TEXT
        if not column.is_electric and not is_overruled:
            remedy = " If it holds power all the same, give --unit too." if not column.unit else ""
            raise InputError(f"{flag} {name} names a column that holds {column.quantity}, not power.{remedy}")
        unit = column.unit if column.is_electric else None
        chosen[at] = replace(column, role=role, unit=unit, quantity=column.quantity if unit else UNSTATED)
    return chosen


class _Standing(NamedTuple):
    """Lower is better. `aggregate` and `mains` come first, then power, and `house power` comes before `power`."""

    is_not_mains: bool
    quantity: int
    is_unnamed: bool
    is_unnamed_phase: bool


def _standing(column: Column) -> _Standing:
    is_mains = has_word(words.MAINS, column.name) or column.name == ("main",)
    # `house` alone is as good as `house power`, but `total` alone is often a counter.
    implies_power = column.quantity == UNSTATED and column.role != "appliance" and column.name not in ((), ("total",))
    quantity = _QUANTITIES.index("power" if implies_power else column.quantity)
    return _Standing(not is_mains, quantity, not column.name, not column.name and bool(column.part))


def _more_than_one(columns: Chosen, what: str, remedy: str) -> InputError:
    headings = [column.heading for column in columns.values()]
    return InputError(f"more than one column looks like {what}, of {listed(headings)}. {remedy}")


def _best(columns: Chosen, what: str, remedy: str = _NAME_IT) -> Chosen:
    """The best of several columns for one role: a total, or a set of phases or tariffs."""
    if not columns:
        return {}
    top = min(map(_standing, columns.values()))
    columns = {at: column for at, column in columns.items() if _standing(column) == top}
    # `Garage mains` is a part of `mains`.
    names = {frozenset(column.name) for column in columns.values()}
    shared = frozenset.intersection(*names)
    if shared in names and shared:
        columns = {at: column for at, column in columns.items() if frozenset(column.name) == shared}
    columns = {at: column for at, column in columns.items() if not column.part} or columns
    parts = {column.part for column in columns.values()}
    if len({column.name for column in columns.values()}) > 1 or len(parts) < len(columns):
        raise _more_than_one(columns, what, remedy)
    return columns


def _with_role(columns: Chosen, role: Role) -> Chosen:
    return {at: column for at, column in columns.items() if column.role == role}


def _says_power(columns: Chosen) -> Chosen:
    """The columns that have a word for power in their heading, and are no known appliance."""
    return {
        at: column
        for at, column in columns.items()
        if has_word(words.POWER, words_of(column.title)) and not has_word(words.APPLIANCES, column.name)
    }


def _only_meter(columns: Sequence[Column], electric: Chosen) -> Chosen:
    """Where no heading names the home: the one meter that the table has."""
    named = _with_role(electric, "appliance")
    powers = _says_power(named)
    # Beside one column that says it is power, those that state no quantity are taken for something else.
    says_power = powers and all(at in powers or column.quantity != "power" for at, column in named.items())
    if named and not any(has_word(words.APPLIANCES, column.name) for column in named.values()):
        candidates = powers if says_power else {at: c for at, c in named.items() if c.quantity != "energy"} or named
        candidates = {at: replace(column, quantity="power") for at, column in candidates.items()}
        return {at: replace(named[at], role="home") for at in _best(candidates, _HOME)}
    if electric:
        headings = [column.heading for column in electric.values()]
        raise InputError(f"no column looks like the whole home's power, of {listed(headings)}. {_NAME_IT}")
    held = "; ".join(f"{c.heading[:60]!r} holds {c.quantity}" for c in columns[:8] if c.quantity != ROW_NUMBERS)
    remedy = "Export the home's power in W or kW."
    if any(column.quantity == APPARENT for column in columns):
        remedy += " To take apparent power for it, which overstates motors, name it with --column and give --unit."
    raise InputError(f"no column holds power or energy{held and ': '}{held}. {remedy}")


def _meter(columns: Sequence[Column], electric: Chosen) -> Chosen:
    """The columns that measure the home: its use, or else what it takes from the grid."""
    by_role = [_with_role(electric, role) for role in ("home", "grid", "import")]
    by_role = [candidates for candidates in by_role if candidates]
    if not by_role:
        return _only_meter(columns, electric)

    meter = _best(min(by_role, key=lambda candidates: min(map(_standing, candidates.values()))), _HOME)
    if all(column.name in ((), ("total",)) for column in meter.values()):
        # A heading such as `power` or `energy` does not say whose it is.
        powers = {at: c for at, c in _with_role(electric, "appliance").items() if c.quantity == "power"}
        numbered = {at: column for at, column in powers.items() if "".join(column.name).isdigit()}
        if numbered and not any(column.name for column in meter.values()):
            raise _more_than_one(meter | numbered, _HOME, _NAME_IT)
        if all(column.quantity == "energy" and not column.unit for column in meter.values()) and _says_power(powers):
            return _only_meter(columns, powers)
    return meter


def _beside(meter: Chosen, electric: Chosen, role: Role) -> Chosen:
    """The export or the generation. Running totals are of no use beside a meter's power, which has a sign."""
    candidates = _with_role(electric, role)
    if role == "export" and all(column.quantity != "energy" for column in meter.values()):
        candidates = {at: column for at, column in candidates.items() if column.quantity != "energy"}
    # The strings of an inverter, `pv1` and `pv2`, are added up as phases are.
    for at, column in candidates.items():
        if column.name and column.name[-1].isdigit() and not column.part:
            candidates[at] = replace(column, name=column.name[:-1], part=column.name[-1])
    return _best(candidates, f"the {role}", f"Name it with --{role}-column, or name several to add them up.")


def choose_home(columns: Sequence[Column], options: Reading) -> Chosen:
    """The columns that may count towards the home's use, by their places, each with its role."""
    exports = _flagged(columns, options.export_column, "--export-column", "export", options)
    generation = _flagged(columns, options.generation_column, "--generation-column", "generation", options)
    meter = _flagged(columns, options.column, "--column", "home", options)
    electric = {at: c for at, c in enumerate(columns) if c.is_electric and at not in exports | generation}
    if not meter:
        meter = _meter(columns, electric)
        if not exports:
            exports = _beside(meter, electric, "export")
        if not generation:
            generation = _beside(meter, electric, "generation")
        batteries = [c.heading for c in _with_role(electric, "battery").values() if c.quantity == "power"]
        if batteries and any(column.role != "home" for column in meter.values()):
            raise InputError(
                f"the home's use depends on which way {listed(batteries)} flows, which the table does not say. "
                "Export the home's own consumption, or name the columns to add up with --column."
            )
    if options.export_column or options.generation_column:
        meter = {at: replace(column, role="grid") if column.role == "home" else column for at, column in meter.items()}
    return meter | exports | generation
