"""Baselines that the paper quotes. None has public code for this setting, so these are reconstructions."""
