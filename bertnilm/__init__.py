"""GRU+BERT and its baselines: arrays in, arrays out."""
