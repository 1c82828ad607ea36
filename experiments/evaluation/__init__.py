"""How good and how costly a model is: its metrics, their confidence intervals, and its complexity."""
