"""Chargers, electronics, motors, and loads of no known kind. `kitchen` describes the arguments that each takes."""

import numpy as np

from data_pipeline.simulation.programme import (
    Draws,
    Programme,
    chain,
    cycling,
    drifting,
    element,
    ramp,
    settling,
    steady,
    wavering,
)


def _charge(make: Draws, use: Draws, watts: float) -> Programme:
    """A soft start, a long stretch at constant power and, if the battery gets full, a taper."""
    starting = ramp(make.log_between(4, 90), 0.1 * watts, watts)
    charging = wavering(use, use.minutes(45, 480), watts, make.log_between(0.002, 0.015), step_s=60, memory=5)
    if use.chance(0.5):
        taper_s = use.minutes(4, 50)
        return chain(starting, charging, settling(taper_s, watts, 0.1 * watts, use.between(0.3, 1) * taper_s))
    return chain(starting, charging)


def car_charger(make: Draws, use: Draws, american: bool) -> Programme:
    """One charge from a wall box."""
    european_w = make.about(make.choose({3600: 1, 7200: 3, 11_000: 1}), 0.07)
    return _charge(make, use, make.between(3300, 11_500) if american else european_w)


def socket_charger(make: Draws, use: Draws, american: bool) -> Programme:
    """One charge of a car from an ordinary socket, which a meter cannot tell from a heater."""
    return _charge(make, use, make.between(950, 1500) if american else make.between(1400, 2900))


def lamp(make: Draws, use: Draws, american: bool) -> Programme:
    """The lights of one room."""
    return steady(use.minutes(0.5, 300), use.log_between(8, 350))


def television(make: Draws, use: Draws, american: bool) -> Programme:
    """A screen whose power follows the picture."""
    watts, flicker = make.log_between(35, 280), make.log_between(0.005, 0.25)
    return wavering(use, use.minutes(15, 330), watts, flicker, make.log_between(4, 40), make.count(1, 6))


def computer(make: Draws, use: Draws, american: bool) -> Programme:
    """A computer or a console, with bursts of work above its idle power."""
    idle_w = make.log_between(25, 220)
    seconds = use.minutes(15, 480)
    bursts = wavering(use, seconds, idle_w * make.log_between(0.05, 0.8), 0.7, make.log_between(5, 90), use.count(1, 8))
    return bursts + steady(seconds, idle_w)


def vacuum_cleaner(make: Draws, use: Draws, american: bool) -> Programme:
    """A strong motor that is switched off between rooms, such as a vacuum cleaner, a mower or a power tool."""
    watts = make.between(500, 1450 if american else 2100)
    stages = []
    for _ in range(use.count(1, 6)):
        stages += [wavering(use, use.minutes(0.5, 8), watts, 0.05, step_s=6), steady(use.minutes(0.2, 4), 0)]
    return chain(*stages)


def hair_dryer(make: Draws, use: Draws, american: bool) -> Programme:
    """A few bursts, at full or half heat."""
    watts = make.between(1100, 1850 if american else 2200)
    stages = []
    for _ in range(use.count(1, 4)):
        heat_w = watts / 2 if use.chance(0.35) else watts
        stages += [steady(use.log_between(20, 300), heat_w), steady(use.log_between(4, 90), 0)]
    return chain(*stages)


def pump(make: Draws, use: Draws, american: bool) -> Programme:
    """The pump of a well, a sump or a pool, or a dehumidifier."""
    watts, run_s = make.log_between(250, 1900), make.minutes(0.3, 120)
    off = (run_s * make.log_between(1, 12) + 300, 0)
    return cycling(use, use.minutes(60, 700), (run_s, watts), off, make.log_between(0.01, 0.4), 0.015)


def unknown_load(make: Draws, use: Draws, american: bool) -> Programme:
    """A load of any size and shape. Without such loads, a model gives what it has never seen to the nearest kind."""
    # The heaters of most targets draw about 2 kW, so other loads of that size teach the most.
    watts = use.between(1500, 3100) if use.chance(0.25) else use.log_between(150, 6000)
    shape = use.choose({"block": 2, "cycles": 2, "wander": 1, "steps": 1, "repeats": 1})
    if shape == "block":
        return element(use, use.minutes(0.2, 240), watts)

    seconds = use.minutes(15, 720)
    if shape == "wander":
        return wavering(use, seconds, watts / 2, use.log_between(0.03, 0.5), use.log_between(5, 200), use.count(1, 30))
    if shape == "steps":
        return wavering(use, seconds / 3, watts / 2, use.between(0.2, 0.7), use.minutes(2, 40))

    # A cycling load stays above a fridge's power, since nothing else would tell the two apart.
    watts = max(watts, use.between(330, 700))
    on_s = use.minutes(0.3, 60)
    off = (on_s * use.log_between(0.3, 5), use.between(0, 0.15) * watts if use.chance(0.4) else 0)
    if shape == "cycles":
        return cycling(use, max(seconds, 3 * on_s), (on_s, watts), off, use.log_between(0.005, 0.4), 0.01)
    run = wavering(use, on_s, watts, use.between(0.05, 0.4), step_s=on_s / 10, memory=use.count(2, 8))
    repeats = int(np.clip(seconds / (on_s + off[0]), 3, 100))
    return chain(*[run, steady(*off)] * repeats)


def drifting_load(make: Draws, use: Draws, american: bool) -> Programme:
    """A load that swells and fades over hours. A heat-pump dryer differs from it in little but its first step."""
    return drifting(use, use.minutes(100, 700), use.log_between(300, 3500), turn_s=use.minutes(20, 200))
