"""Calibrates and assesses a set of weights on homes that it did not train on, for `nilm weights`."""
