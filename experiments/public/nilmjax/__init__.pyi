from experiments import *  # noqa: F403

__version__: str
