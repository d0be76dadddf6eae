"""What every part shares: spaces as arrays, transitions, protocols and networks."""
