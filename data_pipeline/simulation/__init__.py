"""The simulator, which makes both whole households and the loads that augmentation adds to training windows.

`programme` has the parts from which a load's power is built. `kitchen`, `laundry`, `climate` and `other_loads` build
each kind of load from them, and `catalogue` lists the kinds with their habits. `household` lives a home's days, and
`meter` does to power what real meters do.

Any change to the order of the random draws changes every simulated house, and every seed's batches.
"""
