"""Two-player games by OpenSpiel's rules, learned by self-play."""
