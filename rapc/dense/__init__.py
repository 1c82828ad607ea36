"""RAPC-Dense: every appliance and the residual at every sample, in one pass."""
