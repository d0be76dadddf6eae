"""Ways to lead gathering toward what the model does not know."""
