"""Backing a study up, restoring it, and checking it."""
