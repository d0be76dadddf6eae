"""Models of transitions, rewards and endings."""
