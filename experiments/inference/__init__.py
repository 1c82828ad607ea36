"""A saved model, and the one path from it to watts."""
