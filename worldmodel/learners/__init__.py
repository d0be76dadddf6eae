"""Learners of policies from transitions, real or imagined."""
