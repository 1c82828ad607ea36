"""Metrics, statistics and complexity."""
