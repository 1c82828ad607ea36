"""Turns stored results into tables, figures and pages."""
