"""A bundle's recogniser, with the server's best answer in place of its own."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.special import expit, logit

from ringless_models.gallery import Gallery
from ringless_models.matching.matcher import Comparison
from ringless_models.vision.recogniser import Recogniser, Sighting
from ringless_server.inference.best import BEST
from ringless_server.inference.best.references import References, crop_of
from ringless_server.inference.todays_names import renamed
from ringless_server.study.folder import Study
from ringless_shared.records import Verdict

_WIDEST_SCORE, _LOG_ODDS_SCALE = 0.3, 12


def _as_scores(probabilities: np.ndarray | float) -> np.ndarray:
    """Log odds, which can be averaged over a visit, bent into a range where one odd picture does not cut it in two."""
    return _WIDEST_SCORE * np.tanh(logit(np.clip(probabilities, 1e-40, 1 - 1e-12)) / _LOG_ODDS_SCALE)


def as_probabilities(scores: np.ndarray | float) -> np.ndarray:
    return expit(_LOG_ODDS_SCALE * np.arctanh(scores / _WIDEST_SCORE))


class _ByProbability(Gallery):
    """It has only names and a threshold, for voting over a visit. Its verdicts' scores are probabilities."""

    def verdict(self, scores: np.ndarray) -> Verdict:
        verdict = super().verdict(scores)
        return verdict.model_copy(update={"score": round(float(as_probabilities(verdict.score)), 6)})


class Examined(NamedTuple):
    sighting: Sighting
    crop: Image.Image
    comparison: Comparison


class BestRecogniser:
    """The references are prepared when a picture is first asked about, so a job with only sound needs none.

    With `todays_names`, a bird that has been renamed since the bundle was trained gets its new name.
    """

    def __init__(self, study: Study, folder: Path, todays_names: bool = False) -> None:
        self._renaming_study = study if todays_names else None
        self._study, self._folder, self._bundle = study, folder, Recogniser(folder)
        self.name, self.finder, self.sight = self._bundle.name + BEST, self._bundle.finder, self._bundle.sight

    @cached_property
    def references(self) -> References:
        return References(self._study, self._folder, self._bundle)

    @cached_property
    def gallery(self) -> Gallery | None:
        if self.sight is None:
            return None
        summary = self.references.matcher.summary
        gallery = _ByProbability(summary.names, np.zeros(0), np.zeros(0), float(_as_scores(summary.threshold)))
        return renamed(gallery, self._renaming_study)

    def examine(self, picture: Image.Image, cropped: bool) -> Iterator[Examined]:
        birds = self._bundle.birds_in(picture, cropped)
        assert self.gallery
        matcher = self.references.matcher
        for found in birds:
            crop, by_bundle = crop_of(picture, found, self._bundle), np.zeros(len(self.gallery.names))
            if matcher.summary.fusion.weights.bundle:
                by_bundle = self._bundle.sighting(picture, found).scores
            comparison = matcher.compare(crop, by_bundle)
            scores = _as_scores(comparison.probabilities)
            box, sureness = (found.box, found.score) if found else ((0, 0, *picture.size), 1.0)
            sighting = Sighting(box, sureness, comparison.projected, scores, self.gallery.verdict(scores))
            yield Examined(sighting, crop, comparison)

    def identify(self, picture: Image.Image, cropped: bool = False) -> list[Sighting]:
        return [examined.sighting for examined in self.examine(picture, cropped)]
