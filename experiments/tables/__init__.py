"""A table's preset to the runs that it needs, and those runs to its page."""
