"""Ringless for notebooks: a study's tables as data frames, identifying files, and counting birds."""

from ringless.notebook import Census, Lamda, RinglessError, Study, open_study

__all__ = ["Census", "Lamda", "RinglessError", "Study", "open_study"]
