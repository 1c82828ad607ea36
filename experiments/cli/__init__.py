"""The `nilm` command: the only code that prints or exits."""
