"""The three baselines of Table 7. Their sizes are not published, so these are reconstructions."""
