"""Statistics, tables and pictures."""
