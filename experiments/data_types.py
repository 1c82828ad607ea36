"""The classes of `data_pipeline` that belong to the public API.

lazy-loader takes names only from inside its own package, so they pass through this module.
"""

from data_pipeline.errors import InputError
from data_pipeline.meters.options import Reading
from data_pipeline.scaling import Scaling
from data_pipeline.windows import Batch, Geometry, Targets

__all__ = ["Batch", "Geometry", "InputError", "Reading", "Scaling", "Targets"]
