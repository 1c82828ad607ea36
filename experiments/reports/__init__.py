"""Stored results to terminal text, CSV, Markdown, LaTeX, HTML and figures."""
