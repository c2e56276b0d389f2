"""Receiving what stations send."""
