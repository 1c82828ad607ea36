"""The only train step, map over members, epoch loop and Orbax import. It knows no model."""
