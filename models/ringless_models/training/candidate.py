"""One recipe applied to one study's pictures or calls. Sight and voice each fill in this interface."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ringless_models.gallery import Gallery
from ringless_models.metrics.answers import Answers, Embedded
from ringless_models.metrics.calibration import Calibration
from ringless_models.metrics.comparison import Measured
from ringless_models.metrics.identity_figures import IdentityFigures, Naming, StationTrial
from ringless_models.splits import Origins, Split
from ringless_shared.protocol.bundle import SightSpec, VoiceSpec

if TYPE_CHECKING:
    from torch import nn

    from ringless_models.training.loop import Job


@dataclass(frozen=True)
class Network:
    module: nn.Module
    exact: Path
    int8: Path


@dataclass(frozen=True)
class Learnt:
    """A finished candidate.

    `gallery` knows only the rows in `training`, and `validated` is how it answered the validation days.
    `reported` are the answers that the report rests on, which are more where there was cross-validation.
    `trusted` rows may join the gallery that ships.
    """

    network: Network
    split: Split
    embedded: Embedded
    gallery: Gallery
    calibration: Calibration
    validated: Measured
    reported: Answers
    training: np.ndarray
    trusted: np.ndarray
    set_aside: np.ndarray
    station_left_out: StationTrial | None = None


class Candidate[Spec: SightSpec | VoiceSpec](ABC):
    """A candidate that `learns` trains a network on the labels. One that does not only fits its gallery to them.

    `files` and `kinds` have an entry for each row of `origins`. Each kind gets a gallery of its own.
    """

    given_up = 0.0
    """The share of known birds' weakest scores that is called unknown, even if the strangers would allow them."""

    def __init__(
        self, job: Job, name: str, learns: bool, origins: Origins, files: list[str], kinds: np.ndarray
    ) -> None:
        self.job, self.name, self.learns = job, name, learns
        self.origins, self.files, self.kinds = origins, files, kinds

    def narrowed(self, split: Split) -> Split:
        """The part of the study's split that this recipe uses."""
        return split

    def tune(self, embedded: Embedded, which: np.ndarray) -> None:
        """A chance to choose the gallery's settings from these rows, for a candidate that does not learn."""
        return

    @abstractmethod
    def train(self, job: Job, training: np.ndarray, validation: np.ndarray, calibrating: bool) -> Network: ...

    @abstractmethod
    def embed(self, model: Path, which: np.ndarray, what: str) -> Embedded:
        """Rows outside the mask `which` may be left at zero."""

    @abstractmethod
    def gallery(self, network: Network, embedded: Embedded, which: np.ndarray) -> Gallery: ...

    @abstractmethod
    def spec(self, kind_number: int) -> Spec: ...

    @abstractmethod
    def figures(self, learnt: Learnt, common: IdentityFigures, naming: Naming) -> IdentityFigures:
        """The common figures, with those that only this sense has."""
