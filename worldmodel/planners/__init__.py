"""Ways from a model to a policy."""
