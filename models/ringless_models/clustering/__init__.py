"""Counting individuals from their features."""
