"""What a recipe for sight gives. To add one, write a subclass and list it in `training_settings.SIGHT_RECIPES`."""

from abc import ABC, abstractmethod
from pathlib import Path

import numpy as np
from torch import nn

from ringless_models.gallery import Gallery
from ringless_models.splits import Origins
from ringless_models.training.export import export
from ringless_models.training.loop import Job
from ringless_shared.protocol.bundle import Preprocessing


class SightRecipe(ABC):
    """It is made from the study's `SightSettings`."""

    input: Preprocessing
    most_per_bird: int
    mirror = False
    """Whether the embeddings of a crop and of its mirror image are joined."""

    side_view: bool | None = None
    """Whether it learnt a mirror image as the same bird, if it tells the two apart at all."""

    def validating(self, crops: np.ndarray, origins: Origins, validation: np.ndarray) -> np.ndarray:
        """Which of the held-out pictures to validate on."""
        return validation

    def tune(self, embeddings: np.ndarray, origins: Origins) -> None:
        """A chance to choose the gallery's settings, for a recipe that trains no network."""
        return

    def export(self, job: Job, network: nn.Module, samples: np.ndarray) -> tuple[Path, Path]:
        return export(job, "sight", network, samples, clip=True)

    @abstractmethod
    def train(
        self,
        job: Job,
        crops: np.ndarray,
        origins: Origins,
        training: np.ndarray,
        validation: np.ndarray,
        calibrating: bool,
    ) -> nn.Module: ...

    @abstractmethod
    def gallery(self, network: nn.Module, embeddings: np.ndarray, origins: Origins) -> Gallery: ...
