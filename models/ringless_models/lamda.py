"""The public name of LAMDA, for use without the rest of Ringless."""

from ringless_models.clustering.lamda import Lamda

__all__ = ["Lamda"]
