"""Agents by name, runs on disk, and studies."""
