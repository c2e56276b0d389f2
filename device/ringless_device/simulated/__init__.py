"""Simulated hardware: the same daemons run on it as in the field."""
