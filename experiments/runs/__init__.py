"""From a training command to a finished run folder. Start with `plan`, and then `training`."""
