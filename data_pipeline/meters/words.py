"""The words that loggers and people put in headings, in lower case and without accents.

Each pattern matches one whole word. German and Dutch join words together, so some patterns match a part.
"""

import re
from collections.abc import Iterable


def _any_of(*lines: str) -> re.Pattern[str]:
    """Return a pattern that matches any of the patterns in these lines, in which spaces separate them."""
    alternatives = " ".join(lines).split()
    return re.compile("|".join(alternatives))


def has_word(pattern: re.Pattern[str], among: Iterable[str]) -> bool:
    """Return whether any of these words is one that the pattern matches."""
    return any(pattern.fullmatch(word) for word in among)


def is_any(patterns: Iterable[re.Pattern[str]], word: str) -> bool:
    """Return whether any of these patterns matches the word."""
    return any(pattern.fullmatch(word) for pattern in patterns)


TIME = _any_of(
    r"time times timestamp datetime date day unix unixtime epoch ts t utc zeit\w* uhrzeit datum tijd\w* heure",
    r"horodate horodatage fecha hora ora tid\w* czas aika время дата 时间 時間 日時 시간",
)
POWER = _any_of(
    r"power apower pwr p pac watt watts wattage demand \w*leistung \w*vermogen puissance potencia potenza effekt",
    r"effect moc teho vykon мощность 功率 電力 전력",
)
ENERGY = _any_of(
    r"energy aenergy \w*energie energia energi counter register \w*zahlerstand meterstand энергия 电量 電力量",
)

# A heading that holds one of these words is not power or energy, unless its unit says that it is.
OTHER_QUANTITIES = {
    "a voltage": _any_of(
        r"voltages? volts? vrms urms vac \w*spannung \w*spanning tension tensione tensao voltaje spenning",
        r"spaending napiecie napeti jannite напряжение 电压 電圧 전압",
    ),
    "a current": _any_of(
        r"amps amperes? amperage irms stromstarke stroomsterkte intensity intensite intensidad courant corriente",
        r"corrente prad proud virta ток 电流 電流 전류",
    ),
    "a frequency": _any_of(
        r"freq frequency \w*frequenz \w*frequentie frequence fre[cq]uencia frequenza frekvens частота"
    ),
    "a temperature": _any_of(r"temp \w*temperat\w+ dewpoint setpoint lampotila температура 温度 온도"),
    "a humidity": _any_of(r"humidity rh \w*feuchte \w*feuchtigkeit humidite humedad umidita \w*vochtigheid"),
    "a power factor": _any_of(r"pf factor powerfactor \w*faktor facteur cos cosphi phi angle thd"),
    "reactive power": _any_of(r"reactive?a? reactivepower react reattiva blind(leistung|energie|arbeit)"),
    "apparent power": _any_of(r"apparent[e]? apparentpower aparente aprt scheinleistung papp"),
    "money": _any_of(r"costs? prices? kosten \w*preis prijs prix precio"),
    "a status": _any_of(
        r"status rssi lqi linkquality uptime loadavg heap soc signal flags? count quality errors? issues wifi"
    ),
    "a label": _any_of(r"id uuid serial seq sequence mpan ean unnamed \w*nummer"),
    "another quantity": _any_of(r"co2 illuminance lux pulses?"),
    "a forecast, a limit or sunlight": _any_of(r"forecast limit irradiance"),
}
# These mean another quantity when they stand alone, but a `pressure cooker` is an appliance.
OTHER_QUANTITIES_ALONE = {
    "a voltage": _any_of(r"[uv]\d? u?v?l\d"),
    "a current": _any_of(r"currents? il?\d? amp strom stroom"),
    "a frequency": _any_of(r"f"),
    "a status": _any_of(r"relay mode tariff tarif rate valid ok online period interval duration version"),
    "a label": _any_of(r"index level row no nr number count sample record year month week weekday hour minute second"),
    "a highest or lowest value": _any_of(r"min max minimum maximum peak"),
    "another quantity": _any_of(r"pressure gas water flow volume wind speed rain outdoor outside indoor occupancy"),
}

# These are not what the home uses even where their unit is W or Wh.
EVEN_IN_WATTS = ("reactive power", "money", "a forecast, a limit or sunlight", "a highest or lowest value")

# These name the roles that a column of power or energy can have in the home.
GENERATION = _any_of(
    r"solar(edge|anlage|leistung|ertrag|strom|panels?)? solaire solare",
    r"pv\d? pv(leistung|ertrag|power) [pf]h?otovolta\w+",
    r"generation generated gen production produced produktion productie produzione produccion producao generacion",
    r"\w*erzeugung ertrag yield inverter wechselrichter omvormer onduleur",
    r"zonne\w+ zon opwek\w* panels turbine \w*kraftwerk fotowolta\w+ enphase fronius growatt",
    r"solcell\w* sol 光伏 太陽光",
)
EXPORT = _any_of(
    r"exports? exported exporting exporta\w+ esporta\w+ eksport returned return ret feedin sell sold \w*einspeis\w+",
    r"teruglever\w+ teruggeleverd injection injectie injectee? inyeccion immissione immessa vertido surplus",
)
IMPORT = _any_of(
    r"imports? imported importing importa\w+ purchased buy bought delivered \w*bezug\w* afname levering",
    r"soutirage soutiree? prelievo prelevata",
)
GRID = _any_of(r"grid net netto netz netzleistung reseau red rete rede nett utility")
BATTERY = _any_of(r"battery batt batterie bateria batteria batterij akku accu \w*speicher powerwall")
MAINS = _any_of(r"aggregate mains")
HOME = _any_of(
    r"main panel supply home house household whole site global overall total sum consumption consumed",
    r"load use usage used haus gesamt\w* summe (haus|strom)?verbrauch",
    r"huis totaal (stroom)?verbruik maison consommation totale",
    r"casa consumo hus forbruk forbrug forbrukning",
)
# These name a role only where no other word stands beside them: a `red lamp` is not the Spanish grid.
AMBIGUOUS = _any_of(r"gen sol zon red net rete rede ret return yield utility sell buy surplus injection")
# These are appliances, even beside a word for a role, as in `solar pump`.
APPLIANCES = _any_of(
    r"fridge refrigerator freezer kettle microwave dishwasher washer washing dryer oven cooker hob toaster heater",
    r"boiler pump charger fan lights? lamp tv",
)
# These say nothing about whose power a column is.
FILLERS = _any_of(
    r"sensor meter smart smartmeter electric electrical electricity elec value values val reading readings state wert",
    r"waarde valeur valor active activa attiva act real actual aktuelle? momentan\w* instant instantaneous",
    r"rms current currently now live mean avg average data payload in of the to from de phase",
)

# These match whole headings in a long table: that of the column which names each row's series, that of the column
# which states its unit, and that of a column of readings which does not say what they measure.
SERIES = re.compile(
    r"entity(_?id)?|(sensor|device|meter|channel|series|metric|item|statistic)(_?(id|name|no|number))?|name|phase"
    r"|topic|field|measurement|key|tag|parameter|variable|quantity|type|circuit|appliance|obis"
)
UNIT = re.compile(r"units?|uom|(attributes.)?unit_of_measure(ment)?|einheit|eenheid|unite|unidad")
VALUE = re.compile(r"values?|val|state|reading|payload|wert|messwert|waarde|valeur|valor")
