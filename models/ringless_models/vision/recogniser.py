"""A bundle at work: find the birds in a picture and say who they are."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from PIL import Image

from ringless_models.gallery import Gallery
from ringless_models.runtime import load_runtime
from ringless_models.vision.finder import Finder, Found
from ringless_models.vision.sight import Sight, cut_out
from ringless_shared.errors import RinglessError
from ringless_shared.protocol import bundle
from ringless_shared.records import Box, Verdict


@dataclass(frozen=True)
class Sighting:
    """One bird in one picture. `scores` has an entry per name in the gallery."""

    box: Box
    found: float
    projected: np.ndarray
    scores: np.ndarray
    verdict: Verdict


class Recognises(Protocol):
    """A bundle's recogniser, or the server's best answer."""

    name: str
    finder: Finder | None
    sight: Sight | None

    @property
    def gallery(self) -> Gallery | None: ...

    def identify(self, picture: Image.Image, cropped: bool = False) -> list[Sighting]: ...


class Recogniser:
    """With a `public_key`, the bundle must be signed by its owner. Its files are checked either way."""

    def __init__(self, folder: Path, public_key: str | None = None, threads: int = 1) -> None:
        manifest = bundle.verify(folder, public_key)
        self.name = manifest.name
        self.finder: Finder | None = None
        self.sight: Sight | None = None
        self.gallery: Gallery | None = None
        if manifest.finder:
            self.finder = Finder(load_runtime(folder / manifest.finder.model, threads), manifest.finder)
        if manifest.sight:
            self.sight = Sight(load_runtime(folder / manifest.sight.model, threads), manifest.sight)
            self.gallery = Gallery.load(folder / manifest.sight.gallery)

    def find(self, picture: Image.Image) -> list[Found]:
        if self.finder is None:
            raise RinglessError(
                f"bundle {self.name} has no finder. Pictures already cut to one animal need the cropped option."
            )
        return self.finder.find(picture)

    def birds_in(self, picture: Image.Image, cropped: bool) -> list[Found | None]:
        """Those to identify. None stands for a whole picture that is already cut to one animal."""
        if self.sight is None:
            raise RinglessError(f"bundle {self.name} has no sight model. Run `ringless retrain`.")
        return [None] if cropped else [*self.find(picture)]

    def sighting(self, picture: Image.Image, found: Found | None) -> Sighting:
        assert self.sight and self.gallery
        embedding = self.sight.embed(cut_out(picture, found, self.sight.spec.input, self.sight.spec.masked))
        scores = self.gallery.scores(embedding[None])[0]
        box, score = (found.box, found.score) if found else ((0, 0, *picture.size), 1.0)
        return Sighting(box, score, self.gallery.project(embedding), scores, self.gallery.verdict(scores))

    def identify(self, picture: Image.Image, cropped: bool = False) -> list[Sighting]:
        return [self.sighting(picture, found) for found in self.birds_in(picture, cropped)]
