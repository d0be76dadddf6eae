"""Logged transitions: from the forms in which users have them to records, and back."""
