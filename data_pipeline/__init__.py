"""Reads power measurements from files and turns them into batches of windows. Nothing here imports JAX.

The data pass through these modules, in order:

- `sources` finds and reads the public data sets, and `meters` reads users' own tables.
- `resample` puts the readings on a regular time grid, which gives one `recording.Recording` for each house.
- `selection` cuts out the houses and dates of a split, and `labels` adds the ON states.
- `windows` and `augmentation` make training batches, and `inference_windows` covers a recording for prediction.
"""
