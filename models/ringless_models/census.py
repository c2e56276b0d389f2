"""The public name of the default census, for use without the rest of Ringless."""

from ringless_models.clustering.census import Census

__all__ = ["Census"]
