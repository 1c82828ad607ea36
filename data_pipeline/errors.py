"""The exception that stands for a user's mistake."""


class InputError(ValueError):
    """Raised for bad input. The message names the cause and the remedy, and the command line prints it alone."""
