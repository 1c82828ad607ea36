"""Washing machines, dryers and irons. `kitchen` describes the arguments that every load takes."""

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


def washing_machine(make: Draws, use: Draws, american: bool) -> Programme:
    """One wash. An American machine takes its hot water from the tap, and often loads from the top."""
    if make.chance(0.55) and american:
        return _top_loader(make, use)
    return _front_loader(make, use, has_heater=not american)


def _front_loader(make: Draws, use: Draws, has_heater: bool) -> Programme:
    """A drum that turns and pauses while it heats, washes and rinses, and spins after each water."""
    heater_w = make.between(1650, 2300)
    motor_w = make.log_between(60, 290)
    idle_w = make.log_between(3, 30)
    turn_s, pause_s = make.log_between(7, 40), make.log_between(3, 16)
    spin_w = make.between(250, 620)
    pump_w = make.between(22, 50)
    usual_wash_s, rinse_s = make.minutes(12, 70), make.minutes(3, 11)
    rinses, reheats = make.count(2, 4), make.count(-2, 4)

    loaded_w = use.about(motor_w, 0.3)

    def tumble(seconds: float) -> Programme:
        on = (use.about(turn_s, 0.3), use.about(loaded_w, 0.3))
        return cycling(use, seconds, on, (use.about(pause_s, 0.4), idle_w), time_std=0.08, power_std=0.2)

    def heat(seconds: float) -> Programme:
        return element(use, seconds, heater_w) + tumble(seconds)

    def fill() -> Programme:
        return steady(use.minutes(0.5, 2.5), idle_w + 6)

    def spin(seconds: float, top_w: float) -> Programme:
        balancing = wavering(use, use.minutes(0.4, 3), pump_w + loaded_w / 2, log_std=0.5, step_s=10)
        speeding_up = ramp(0.4 * seconds, pump_w + loaded_w / 2, top_w)
        at_speed = wavering(use, 0.6 * seconds, use.between(0.65, 1) * top_w, log_std=0.12, step_s=15, memory=3)
        return chain(steady(use.between(25, 80), pump_w), balancing, speeding_up, at_speed, steady(30, pump_w))

    stages = [fill(), tumble(use.minutes(1, 12))]
    wash_s = use.about(usual_wash_s, 0.5)
    if has_heater and use.chance(0.93):
        stages.append(heat(use.minutes(4, 32)))
        for _ in range(reheats):
            stages += [tumble(use.minutes(1.5, 9)), heat(use.minutes(0.5, 5))]
    stages.append(tumble(wash_s))
    for _ in range(rinses):
        stages += [spin(use.minutes(0.7, 3.5), use.between(0.5, 1) * spin_w), fill(), tumble(use.about(rinse_s))]
    return chain(*stages, spin(use.minutes(3, 11), use.about(spin_w)), tumble(use.minutes(0.3, 2)))


def _top_loader(make: Draws, use: Draws) -> Programme:
    """A tub that fills, agitates and spins, once to wash and once to rinse."""
    motor_w = make.between(300, 680)
    stages = []
    for agitating_s in (use.minutes(8, 18), use.minutes(2, 6)):
        filling = steady(use.minutes(2.5, 7), 10)
        agitating = wavering(use, agitating_s, use.about(motor_w), log_std=0.06, step_s=5)
        spinning = settling(use.minutes(4, 9), 1.4 * motor_w, use.about(0.85 * motor_w), time_constant_s=70)
        stages += [filling, agitating, steady(use.between(3, 60), 5), spinning]
    return chain(*stages)


def tumble_dryer(make: Draws, use: Draws, american: bool) -> Programme:
    """One load, dried by a heater under a thermostat or by a heat pump, and then cooled."""
    motor_w = make.between(200, 330) if american else make.between(110, 270)
    heater_w = make.between(4300, 5600) if american else make.between(1500, 2650)
    # With two elements, the thermostat switches only one of them.
    low_w = make.between(0.35, 0.65) * heater_w if make.chance(0.3) and not american else 0
    cycle_s = make.log_between(90, 480)
    has_heat_pump = make.chance(0.03 if american else 0.25)
    compressor_w = make.between(400, 850)
    reverses, reversal_every_s = make.chance(0.5) and not american, make.minutes(2, 8)
    prevents_creases = make.chance(0.4)

    def heating(seconds: float) -> Programme:
        if reverses:
            return cycling(use, seconds, (reversal_every_s, heater_w), (use.between(8, 35), 0), 0.02, 0.008)
        return element(use, seconds, heater_w)

    if has_heat_pump:
        drying = settling(use.minutes(70, 180), 0.55 * compressor_w, compressor_w, use.minutes(10, 35))
    else:
        duty = use.between(0.35, 0.8)
        off, on = ((1 - duty) * cycle_s, low_w), (duty * cycle_s, heater_w)
        warm_up = heating(use.minutes(4, 25) if american else use.minutes(8, 60))
        drying = chain(warm_up, cycling(use, use.minutes(12, 65), off, on, 0.15, 0.008))
    drum = wavering(use, drying.duration_s + use.minutes(3, 12), motor_w, log_std=0.04, step_s=20)
    if prevents_creases:
        drum = chain(drum, cycling(use, use.minutes(5, 40), (use.between(25, 120), 3), (8, motor_w), 0.02))
    return drying + drum


def iron(make: Draws, use: Draws, american: bool) -> Programme:
    """An iron, whose thermostat gives short pulses."""
    watts = make.between(1000, 1600) if american else make.between(1100, 2800)
    pulses = cycling(use, use.minutes(5, 60), (use.between(20, 90), 0), (use.between(8, 35), watts), 0.35)
    return chain(element(use, use.between(35, 130), watts), pulses)
