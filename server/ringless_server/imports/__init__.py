"""Bringing users' files into a study."""
