"""The commands of nilmjax, and the training, scoring and reporting behind them.

The stub beside this file, `__init__.pyi`, lists the public API, which users import as `nilmjax`. Type checkers read
that list directly. Python imports each name on first use, so importing this package does not load JAX.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
