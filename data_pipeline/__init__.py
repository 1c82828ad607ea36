"""Files to aligned watts, segments, windows and prefetched batches. No JAX."""
