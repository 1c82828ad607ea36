"""One file for each command of `nilm`. Each has a function of the same name that takes the command's config."""
