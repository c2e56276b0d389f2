"""Recipe `spectral`: plain measurements of a call, and a projection in which the birds lie apart."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from ringless_models.gallery import Gallery, SteadinessGallery, discriminant_gallery
from ringless_models.sound.spectral import FEATURES, spectral_features
from ringless_models.splits import Origins, spread
from ringless_models.training.loop import Job
from ringless_models.training.voice.calls import Calls
from ringless_models.training.voice.recipe import VoiceRecipe
from ringless_models.training.voice.sound_shape import voice_input
from ringless_models.training_settings import SoundSettings, VoiceSettings
from ringless_shared.errors import RinglessError
from ringless_shared.protocol.bundle import SoundInput, VoiceSpec

_MOST_MEASURED = 1000
_LEAST_SPREAD = 0.01
_SHRINKAGE = 1.0


class Standardiser(nn.Module):
    """Brings the measurements, which are in many units, to one scale. It knows nothing of the labels."""

    def __init__(self, features: np.ndarray) -> None:
        super().__init__()
        self.offsets = nn.Parameter(torch.from_numpy(-features.mean(0)))
        self.gains = nn.Parameter(torch.from_numpy(1 / features.std(0).clip(_LEAST_SPREAD)))

    def forward(self, features: Tensor) -> Tensor:
        return (features.flatten(1) + self.offsets) * self.gains


class SpectralRecipe(VoiceRecipe):
    size = FEATURES
    quantised = False

    def __init__(self, settings: VoiceSettings) -> None:
        self._forced = settings.recipe == "spectral"

    def input(self, shape: SoundSettings) -> SoundInput:
        return voice_input(shape)

    def train(self, job: Job, spec: VoiceSpec, calls: Calls, calibrating: bool) -> Standardiser:
        if self._forced and job.weights not in (None, "none"):
            raise RinglessError("recipe spectral has no network to start from --weights. Recipe compact has.")
        rows = spread(calls.origins.individuals, _MOST_MEASURED)
        return Standardiser(np.stack([spectral_features(calls.clip(row), spec.input) for row in rows]))

    def gallery(self, embeddings: np.ndarray, origins: Origins) -> Gallery:
        birds, days = origins.individuals, origins.days
        fitted = discriminant_gallery(embeddings, birds, days, _SHRINKAGE, 0, embeddings.shape[1])
        gallery = SteadinessGallery([], np.zeros(0), np.zeros(0), centre=fitted.centre, whitening=fitted.whitening)
        alike, others = gallery.steadiness(embeddings, birds)
        return replace(gallery, usual=float(np.average(alike, weights=others + 1e-6))).of(embeddings, birds, days)
