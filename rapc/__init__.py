"""RAPC-Net and its baselines: arrays in, arrays out."""
