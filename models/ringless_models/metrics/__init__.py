"""Measuring models. Nothing here loads torch."""
