"""Turning what was observed and said into answers: who was where, and when."""
