"""Training windows that are put together anew, from the training houses, any plug traces and the simulator.

`decomposition` takes a house apart into its appliances and a residual, and `donors` collects the appliances' uses.
`composer` decides what goes into a window, `scene` adds it up, and `windows` makes batches of the results.
"""

from data_pipeline.augmentation.windows import Augmented

__all__ = ["Augmented"]
