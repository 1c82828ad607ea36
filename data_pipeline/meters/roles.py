"""Chooses the columns of a table that add up to the home's use.

The *meter* is the column, or the set of phases or tariffs, that measures the home's use or what it takes from the
grid. Columns of export and of generation are chosen beside it, and `balance` adds them all up.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from data_pipeline.errors import InputError
from data_pipeline.meters import words
from data_pipeline.meters.heading_text import find_named, words_of
from data_pipeline.meters.headings import ROW_NUMBERS, TEXT, UNSTATED, Column, Role
from data_pipeline.meters.notes import listed, quoted
from data_pipeline.meters.options import Reading
from data_pipeline.meters.units import APPARENT, ENERGY, POWER
from data_pipeline.meters.words import has_word

Columns = dict[int, Column]
"""Some of a table's columns, by their numbers."""

# Power is preferred to energy, which a meter counts in steps.
_QUANTITIES_BEST_FIRST = (POWER, UNSTATED, ENERGY)
# A column with one of these names, such as `power` or `total energy`, does not say whose readings it holds.
_VAGUE_NAMES = ((), ("total",))
_HOME_POWER = "the whole home's power"
_NAME_IT = "Name it with --column, or name several to add them up."
_MAX_DESCRIBED_COLUMNS = 8


def _where(columns: Columns, condition: Callable[[Column], object]) -> Columns:
    return {number: column for number, column in columns.items() if condition(column)}


def _with_role(columns: Columns, role: Role) -> Columns:
    return _where(columns, lambda column: column.role == role)


def _list_headings(columns: Columns) -> str:
    return listed([column.heading for column in columns.values()])


def _flagged(columns: Sequence[Column], wanted: Sequence[str], flag: str, role: Role, options: Reading) -> Columns:
    """Return the columns that the user named with a flag, and give them that flag's role."""
    chosen = {}
    for name in wanted:
        number = find_named([column.heading for column in columns], name, flag)
        column = columns[number]
        if not column.is_electric:
            # A heading's words may mislead, so `--unit` can overrule them. Of stated units, it overrules only VA.
            can_be_overruled = (column.unit is None or column.quantity == APPARENT) and column.quantity != TEXT
            if not (options.unit and can_be_overruled):
                remedy = "" if column.unit else " If it holds power all the same, give --unit too."
                raise InputError(f"{flag} {name} names a column that holds {column.quantity}, not power.{remedy}")
            column = replace(column, unit=None)
        chosen[number] = replace(column, role=role, quantity=column.quantity if column.unit else UNSTATED)
    return chosen


class _Rank(NamedTuple):
    """How well a column suits a role. Ranks are compared field by field, and the lower one is better.

    So `aggregate` and `mains` come first, power comes before energy, and `house power` comes before `power`.
    """

    is_not_mains: bool
    quantity: int
    is_unnamed: bool
    is_unnamed_phase: bool


def _rank(column: Column) -> _Rank:
    is_mains = has_word(words.MAINS, column.name) or column.name == ("main",)
    quantity = column.quantity
    # `house` alone is as good as `house power`, but `total` alone is often a counter.
    if quantity == UNSTATED and column.role != "appliance" and column.name not in _VAGUE_NAMES:
        quantity = POWER
    return _Rank(
        is_not_mains=not is_mains,
        quantity=_QUANTITIES_BEST_FIRST.index(quantity),
        is_unnamed=not column.name,
        is_unnamed_phase=not column.name and bool(column.part),
    )


def _best_rank(columns: Columns) -> _Rank:
    return min(_rank(column) for column in columns.values())


def _ambiguity_error(columns: Columns, sought: str, remedy: str) -> InputError:
    return InputError(f"more than one column looks like {sought}, of {_list_headings(columns)}. {remedy}")


def _best(columns: Columns, sought: str = _HOME_POWER, remedy: str = _NAME_IT) -> Columns:
    """Return the best of several columns for one role, which is either one total or a set of phases or tariffs."""
    if not columns:
        return {}
    best_rank = _best_rank(columns)
    columns = _where(columns, lambda column: _rank(column) == best_rank)

    # `Garage mains` is only a part of `mains`, so a name that all the others contain wins.
    names = {frozenset(column.name) for column in columns.values()}
    shared_words = frozenset.intersection(*names)
    if shared_words and shared_words in names:
        columns = _where(columns, lambda column: frozenset(column.name) == shared_words)

    totals = _where(columns, lambda column: not column.part)
    columns = totals or columns
    have_one_name = len({column.name for column in columns.values()}) == 1
    are_distinct_parts = len({column.part for column in columns.values()}) == len(columns)
    if not (have_one_name and are_distinct_parts):
        raise _ambiguity_error(columns, sought, remedy)
    return columns


def _is_known_appliance(column: Column) -> bool:
    return has_word(words.APPLIANCES, column.name)


def _says_power(column: Column) -> bool:
    """Return whether a column has a word for power in its heading, and is not a known appliance."""
    return has_word(words.POWER, words_of(column.title)) and not _is_known_appliance(column)


def _no_power_error(columns: Sequence[Column]) -> InputError:
    message = "no column holds power or energy"
    contents = []
    for column in columns[:_MAX_DESCRIBED_COLUMNS]:
        if column.quantity != ROW_NUMBERS:
            contents.append(f"{quoted(column.heading)} holds {column.quantity}")
    if contents:
        message += ": " + "; ".join(contents)
    message += ". Export the home's power in W or kW."
    if any(column.quantity == APPARENT for column in columns):
        message += " To take apparent power for it, which overstates motors, name it with --column and give --unit."
    return InputError(message)


def _lone_meter(electric: Columns) -> Columns:
    """Where no heading names the home, return the one meter that the table has, whatever it is called."""
    named = _with_role(electric, "appliance")
    if not named or _where(named, _is_known_appliance):
        raise InputError(f"no column looks like the whole home's power, of {_list_headings(electric)}. {_NAME_IT}")

    # Beside a column that says it is power, those that state no quantity are taken for something else.
    candidates = _where(named, _says_power)
    other_powers = _where(named, lambda column: column.quantity == POWER and not _says_power(column))
    if not candidates or other_powers:
        candidates = _where(named, lambda column: column.quantity != ENERGY) or named
    # From here on, the candidates' quantities must not decide between them.
    ranked_alike = {number: replace(column, quantity=POWER) for number, column in candidates.items()}
    return {number: replace(named[number], role="home") for number in _best(ranked_alike)}


def _meter(electric: Columns) -> Columns:
    """Return the columns that measure the home's use or, failing that, what it takes from the grid."""
    by_role = [_with_role(electric, role) for role in ("home", "grid", "import")]
    by_role = [candidates for candidates in by_role if candidates]
    if not by_role:
        return _lone_meter(electric)
    meter = _best(min(by_role, key=_best_rank))
    if any(column.name not in _VAGUE_NAMES for column in meter.values()):
        return meter

    # A heading such as `power` or `energy` does not say whose it is, so the other columns of power matter.
    powers = _where(electric, lambda column: column.role == "appliance" and column.quantity == POWER)
    numbered_powers = _where(powers, lambda column: "".join(column.name).isdigit())
    if numbered_powers and not any(column.name for column in meter.values()):
        raise _ambiguity_error(meter | numbered_powers, _HOME_POWER, _NAME_IT)
    is_energy_without_unit = all(column.quantity == ENERGY and not column.unit for column in meter.values())
    if is_energy_without_unit and _where(powers, _says_power):
        return _lone_meter(powers)
    return meter


def _beside_meter(meter: Columns, electric: Columns, role: Role) -> Columns:
    """Return the columns of the export, or of the generation, that go with the meter."""
    candidates = _with_role(electric, role)
    # A meter's power has a sign, so a running total of the export adds nothing to it.
    if role == "export" and all(column.quantity != ENERGY for column in meter.values()):
        candidates = _where(candidates, lambda column: column.quantity != ENERGY)
    # The strings of an inverter, `pv1` and `pv2`, are added up as phases are.
    for number, column in candidates.items():
        if column.name and column.name[-1].isdigit() and not column.part:
            candidates[number] = replace(column, name=column.name[:-1], part=column.name[-1])
    return _best(candidates, f"the {role}", f"Name it with --{role}-column, or name several to add them up.")


def _check_batteries(meter: Columns, electric: Columns) -> None:
    """Refuse a meter at the grid beside a battery, because loggers disagree on the sign of a battery's power."""
    batteries = _where(electric, lambda column: column.role == "battery" and column.quantity == POWER)
    if batteries and any(column.role != "home" for column in meter.values()):
        raise InputError(
            f"the home's use depends on which way {_list_headings(batteries)} flows, which the table does not say. "
            "Export the home's own consumption, or name the columns to add up with --column."
        )


def choose_home(columns: Sequence[Column], options: Reading) -> Columns:
    """Return the columns that may count towards the home's use, each with its role. The meter's come first."""
    exports = _flagged(columns, options.export_column, "--export-column", "export", options)
    generation = _flagged(columns, options.generation_column, "--generation-column", "generation", options)
    meter = _flagged(columns, options.column, "--column", "home", options)

    if not meter:
        electric = {}
        for number, column in enumerate(columns):
            if column.is_electric and number not in exports and number not in generation:
                electric[number] = column
        if not electric:
            raise _no_power_error(columns)
        meter = _meter(electric)
        exports = exports or _beside_meter(meter, electric, "export")
        generation = generation or _beside_meter(meter, electric, "generation")
        _check_batteries(meter, electric)

    # A user who names an export or a generation means it to count, so the meter must be at the grid.
    if options.export_column or options.generation_column:
        for number, column in _with_role(meter, "home").items():
            meter[number] = replace(column, role="grid")
    return meter | exports | generation
