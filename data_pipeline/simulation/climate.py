"""Loads that heat or cool rooms and water. `kitchen` describes the arguments that every load takes."""

from data_pipeline.conversions import DAY_S, HOUR_S
from data_pipeline.simulation.programme import (
    Draws,
    Programme,
    chain,
    cycling,
    element,
    ramp,
    settling,
    steady,
    wavering,
)


def heating_cooling(make: Draws, use: Draws, american: bool) -> Programme:
    """A day of a heat pump or an air conditioner, whose compressor either switches or modulates."""
    if make.chance(0.2 if american else 0.5):
        return _modulating_compressor(make, use)
    return _switched_compressor(make, use)


def _switched_compressor(make: Draws, use: Draws) -> Programme:
    """Runs at full power, whose share of the time follows the weather. A fan or a pump starts first and stops last."""
    compressor_w = make.log_between(550, 4800)
    fan_w = make.log_between(0.02, 0.2) * compressor_w
    lead_s, lag_s = make.log_between(1, 90), make.log_between(1, 240)
    idle_w = fan_w if make.chance(0.2) else 0
    first_share = make.between(0.65, 1.15)
    settling_s = make.log_between(30, 900)
    surge = steady(make.between(0.2, 1.2), compressor_w * make.log_between(1, 4))
    cycle_s = make.minutes(10, 110)
    irregularity = make.log_between(0.01, 0.4)
    # Some draw plain blocks, which only their rhythm tells from a dishwasher's heater.
    if make.chance(0.3):
        compressor_w, fan_w, idle_w, first_share = make.log_between(900, 3600), 0, 0, 1

    stages = []
    elapsed_s = 0.0
    duty = use.between(0.15, 0.8)
    while elapsed_s < DAY_S:
        duty = min(max(use.about(duty, irregularity), 0.12), 0.85)
        run_s, rest_s = use.factors(irregularity, 2) * (duty * cycle_s, (1 - duty) * cycle_s)
        if use.chance(cycle_s / DAY_S):
            rest_s += use.between(1, 7) * HOUR_S
        running_w = use.about(compressor_w, irregularity / 4) + fan_w
        running = settling(run_s, first_share * running_w, running_w, settling_s)
        stages += [steady(lead_s, fan_w), surge, running, steady(lag_s, fan_w), steady(rest_s, idle_w)]
        elapsed_s += run_s + rest_s
    return chain(*stages)


def _modulating_compressor(make: Draws, use: Draws) -> Programme:
    """Long runs at a level that an inverter varies, with stops to defrost and harder runs to heat water."""
    usual_w = make.log_between(400, 2800)
    idle_w = make.log_between(5, 90)
    usual_run_s = make.minutes(25, 240)
    wander, step_s, memory = make.log_between(0.04, 0.35), make.log_between(20, 300), make.count(3, 25)

    stages = []
    elapsed_s = 0.0
    while elapsed_s < DAY_S:
        watts = use.about(usual_w, 0.35)
        peak_w = use.between(1, 1.9) * watts
        run_s, rest_s = use.about(usual_run_s, 0.6), use.minutes(3, 100)
        if use.chance(0.15):
            running = ramp(use.minutes(20, 60), peak_w, use.between(1.2, 1.8) * peak_w)
        else:
            running = chain(
                ramp(use.minutes(1, 12), peak_w, watts), wavering(use, run_s, watts, wander, step_s, memory)
            )
        stages += [ramp(use.minutes(0.5, 6), 0.3 * watts, peak_w), running, steady(rest_s, idle_w)]
        elapsed_s += running.duration_s + rest_s
    return chain(*stages)


def space_heater(make: Draws, use: Draws, american: bool) -> Programme:
    """A resistive heater under a room thermostat."""
    watts = make.between(600, 1550) if american else make.log_between(450, 3000)
    cycle_s = make.minutes(1, 40)
    duty = use.between(0.2, 0.75)
    holding = cycling(use, use.minutes(10, 480), ((1 - duty) * cycle_s, 0), (duty * cycle_s, watts), 0.2, 0.008)
    return chain(element(use, use.minutes(4, 70), watts), holding)


def storage_heater(make: Draws, use: Draws, american: bool) -> Programme:
    """Up to three heaters that start together at the cheap rate, and each stop when it is full."""

    def heater() -> Programme:
        watts = use.between(800, 3000)
        topping_up = cycling(use, use.minutes(5, 200), (use.minutes(8, 50), 0), (use.minutes(4, 25), watts), 0.3)
        return chain(element(use, use.minutes(50, 260), watts), topping_up)

    return sum((heater() for _ in range(make.count(0, 2))), start=heater())


def water_heater(make: Draws, use: Draws, american: bool) -> Programme:
    """An immersion heater, which heats its tank and may top it up later."""
    watts = make.between(3400, 5500) if american else make.between(1900, 3300)
    stages = [element(use, use.minutes(6, 130), watts)]
    for _ in range(use.count(-1, 3)):
        stages += [steady(use.minutes(12, 150), 0), element(use, use.minutes(3, 22), watts)]
    return chain(*stages)


def electric_shower(make: Draws, use: Draws, american: bool) -> Programme:
    """One shower that heats its water as it flows, sometimes with a pause."""
    watts = make.between(6800, 10800)
    shower = element(use, use.minutes(2.5, 16), watts)
    if use.chance(0.2):
        return chain(shower, steady(use.minutes(0.2, 3), 0), element(use, use.minutes(0.7, 6), watts))
    return shower


def boiler(make: Draws, use: Draws, american: bool) -> Programme:
    """The pump and the burner's fan of gas heating, or the blower of an American furnace."""
    pump_w = make.between(280, 750) if american else make.between(40, 110)
    fan_w = make.between(60, 150) if american else make.between(15, 60)
    burning_s, resting_s = make.minutes(2, 15), make.minutes(2, 20)
    seconds = use.minutes(30, 400)
    return cycling(use, seconds, (burning_s, pump_w + fan_w), (resting_s, 0 if american else pump_w), 0.3, 0.03)
