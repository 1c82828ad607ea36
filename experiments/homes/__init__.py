"""A home's own meter, with no appliance readings: `nilm disaggregate` and `nilm stream`."""
