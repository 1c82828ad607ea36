"""Factors between the units of time and of energy."""

HOUR_S = 3600
DAY_S = 86_400
WATT_SECONDS_PER_KWH = 3.6e6
