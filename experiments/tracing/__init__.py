"""Where each loss term pushes: on the plane of predictions, and through a network."""
