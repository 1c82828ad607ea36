"""Estimates for a home that has only its own meter, as `nilm disaggregate` and `nilm stream` give them."""
