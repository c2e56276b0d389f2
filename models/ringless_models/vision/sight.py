"""Running the sight model: from a bird in a picture to its embedding."""

from collections.abc import Iterable

import numpy as np
from PIL import Image

from ringless_models.runtime import Runtime
from ringless_models.vision.finder import Found
from ringless_models.vision.preprocessing import crop, to_input
from ringless_shared.protocol.bundle import Preprocessing, SightSpec


def cut_out(picture: Image.Image, found: Found | None, settings: Preprocessing, masked: bool) -> np.ndarray:
    """The sight model's view of a bird; with no `found`, the picture is already cut to the animal."""
    if found is None:
        return crop(picture, settings)
    return crop(picture, settings, found.box, found.mask(settings.width, settings.height) if masked else None)


class Sight:
    def __init__(self, runtime: Runtime, spec: SightSpec) -> None:
        self._runtime = runtime
        self.spec = spec

    def embed(self, pixels: np.ndarray) -> np.ndarray:
        views = [pixels, pixels[:, ::-1]] if self.spec.mirror else [pixels]
        return np.concatenate([self._runtime.run(to_input(view[None], self.spec.input))[0][0] for view in views])

    def embed_all(self, crops: Iterable[np.ndarray]) -> np.ndarray:
        return np.stack([self.embed(pixels) for pixels in crops])
