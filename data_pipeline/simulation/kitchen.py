"""The kitchen's loads.

Like every load of the simulator, each is a function of three things:

- `make` gives what is fixed for one appliance, such as its rating. It starts from the same seed at each use, so a
  function takes all that it needs from `make` in an order that does not depend on `use`.
- `use` gives what changes from one use to the next.
- `american` says whether the home has 120 V sockets, which limit a plugged-in load to about 1,800 W.
"""

from data_pipeline.conversions import DAY_S, HOUR_S
from data_pipeline.simulation.programme import Draws, Programme, chain, cycling, element, settling, steady, wavering


def fridge(make: Draws, use: Draws, american: bool) -> Programme:
    """A day of a fridge or a freezer."""
    compressor_w = make.log_between(90, 240) if american else make.log_between(58, 150)
    on_s = make.minutes(7, 55)
    off_s = min(on_s * make.log_between(0.6, 3.5), 2 * HOUR_S)
    overshoot = 1 + make.log_between(0.03, 0.45)
    settling_s = make.log_between(30, 400)
    surge = steady(make.between(0.3, 2.5), compressor_w * make.log_between(1.2, 11))
    irregularity = make.log_between(0.04, 0.4)
    defrost_w = make.between(330, 600) if american else make.between(120, 280)
    defrost_every_s = make.between(8, 30) * HOUR_S
    is_frost_free = make.chance(0.9 if american else 0.35)

    stages = []
    elapsed_s = 0.0
    while elapsed_s < DAY_S:
        run_s, rest_s = use.factors(irregularity, 2) * (on_s, off_s)
        if is_frost_free and use.chance((on_s + off_s) / defrost_every_s):
            stages += [steady(use.minutes(8, 28), defrost_w), steady(use.minutes(2, 9), 0)]
            run_s *= use.between(1.5, 3)
        running_w = use.about(compressor_w, 0.03)
        stages += [surge, settling(run_s, overshoot * running_w, running_w, settling_s), steady(rest_s, 0)]
        elapsed_s += run_s + rest_s
    return chain(*stages)


def dishwasher(make: Draws, use: Draws, american: bool) -> Programme:
    """A programme that heats its water for the wash and again for the last rinse, with a pump that runs throughout."""
    heater_w = make.between(600, 1050) if american else make.between(1600, 2350)
    pump_w = make.log_between(60, 300) if american else make.log_between(30, 150)
    drain_w = make.between(0.5, 1) * pump_w if american else make.between(15, 45)
    pump_std = make.log_between(0.01, 0.15)
    prewash_s, wash_s, rinse_s = make.minutes(4, 22), make.minutes(5, 65), make.minutes(3, 14)
    first_heat_s, last_heat_s = make.minutes(7, 24), make.minutes(8, 22)
    has_prewash, has_warm_rinse, reheats = make.chance(0.6), make.chance(0.3), make.count(-2, 2)
    has_heated_drying = make.chance(0.6 if american else 0.08)
    fan_w = make.between(12, 35) if make.chance(0.15) else 0

    def pump(seconds: float) -> Programme:
        return wavering(use, use.about(seconds, 0.3), pump_w, pump_std, step_s=40)

    def heat(seconds: float) -> Programme:
        return element(use, use.about(seconds, 0.2), heater_w + pump_w)

    def change_water() -> Programme:
        return chain(steady(use.between(30, 80), drain_w), steady(use.between(20, 110), 5))

    stages = [change_water()]
    if has_prewash:
        stages += [pump(prewash_s), change_water()]
    stages += [pump(use.minutes(0.7, 6)), heat(first_heat_s)]
    for _ in range(reheats):
        stages += [pump(wash_s / 3), heat(use.minutes(1, 6))]
    stages += [pump(wash_s), change_water(), pump(rinse_s)]
    if has_warm_rinse:
        stages.append(heat(use.minutes(2, 9)))
    if use.chance(0.93):
        stages += [change_water(), pump(use.minutes(0.7, 5)), heat(last_heat_s)]
    if use.chance(0.25):
        stages += [pump(use.minutes(1, 5)), heat(use.minutes(1, 6))]
    stages += [pump(use.minutes(0.3, 5)), change_water()]

    drying_s = use.minutes(8, 35)
    if has_heated_drying:
        stages.append(cycling(use, drying_s, (use.minutes(1.5, 30), use.between(0.6, 1) * heater_w), (70, 5)))
    else:
        stages.append(steady(drying_s, fan_w))
    return chain(*stages, change_water())


def microwave(make: Draws, use: Draws, american: bool) -> Programme:
    """One dish, in up to three goes. At a low setting the magnetron pulses."""
    full_w = make.between(1100, 1850) if american else make.between(1050, 1700)
    turntable_w = make.between(30, 90)
    droop = make.between(0.88, 0.99)
    pulse_s = make.between(15, 32)

    is_pulsed = use.chance(0.15)
    duty = use.between(0.25, 0.8)
    stages = []
    for _ in range(max(use.count(-2, 3), 1)):
        seconds = use.log_between(25, 540)
        watts = use.about(full_w, 0.03)
        if is_pulsed:
            cooking = cycling(use, 2 * seconds, (duty * pulse_s, watts), ((1 - duty) * pulse_s, turntable_w), 0.01)
        else:
            cooking = settling(seconds, watts, droop * watts, time_constant_s=200)
        stages += [steady(2.5, 3 * turntable_w), cooking, steady(use.log_between(5, 120), 0)]
    return chain(*stages)


def kettle(make: Draws, use: Draws, american: bool) -> Programme:
    """One boil, and sometimes a second short one."""
    is_fast = make.chance(0.6)
    european_w = make.between(2550, 3100) if is_fast else make.between(1800, 2550)
    watts = make.between(1150, 1500) if american else european_w
    joules = use.log_between(120e3, 620e3)
    boil = element(use, joules / watts, watts)
    if use.chance(0.12):
        return chain(boil, steady(use.minutes(1, 10), 0), element(use, use.between(10, 45), watts))
    return boil


def oven(make: Draws, use: Draws, american: bool) -> Programme:
    """An oven or a grill, which warms up and then cycles under its thermostat."""
    heater_w = make.between(2300, 4200) if american else make.log_between(1100, 3300)
    fan_w = make.between(20, 80) if make.chance(0.7) else 0
    cycle_s = make.log_between(40, 480)
    holding_w = heater_w * (make.between(0.5, 0.8) if make.chance(0.25) else 1)

    duty = use.between(0.2, 0.6)
    holding = cycling(use, use.minutes(10, 110), ((1 - duty) * cycle_s, 0), (duty * cycle_s, holding_w), 0.2, 0.01)
    heating = chain(element(use, use.minutes(4, 18), heater_w), holding)
    return heating + steady(heating.duration_s + use.minutes(0.1, 20), fan_w)


def hob(make: Draws, use: Draws, american: bool) -> Programme:
    """Up to three rings. A ceramic ring pulses at full power, and an induction ring changes its level."""
    is_induction = make.chance(0.3)
    pulse_s = make.log_between(8, 70)

    def ring() -> Programme:
        watts = use.between(900, 2600 if american else 2200)
        duty = use.between(0.15, 0.7)
        simmering_s = use.minutes(3, 40)
        if is_induction:
            simmering = wavering(use, simmering_s, duty * watts, log_std=0.4, step_s=use.minutes(1, 8))
        else:
            simmering = cycling(use, simmering_s, ((1 - duty) * pulse_s, 0), (duty * pulse_s, watts), 0.15)
        return chain(steady(use.minutes(0.1, 15), 0), element(use, use.minutes(1.5, 9), watts), simmering)

    return sum((ring() for _ in range(use.count(0, 2))), start=ring())


def toaster(make: Draws, use: Draws, american: bool) -> Programme:
    """One round of toast."""
    watts = make.between(1400, 1900) if make.chance(0.15) else make.between(680, 1100)
    return element(use, use.between(80, 230), watts)


def coffee_maker(make: Draws, use: Draws, american: bool) -> Programme:
    """A boiler that heats once, and then pulses to stay warm."""
    watts = make.between(750, 1500)
    heating_s = make.log_between(30, 480)
    pulse_s, pause_s = make.log_between(3, 30), make.log_between(30, 240)
    staying_warm = cycling(use, use.minutes(2, 50), (pause_s, 0), (pulse_s, watts), 0.3)
    return chain(element(use, use.about(heating_s), watts), staying_warm)
