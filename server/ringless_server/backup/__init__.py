"""Backing a study up, checking it and restoring it."""
