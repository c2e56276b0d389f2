"""What a recipe for voice gives. To add one, write a subclass and list it in `training_settings.VOICE_RECIPES`."""

from abc import ABC, abstractmethod

import numpy as np
from torch import nn

from ringless_models.gallery import Gallery
from ringless_models.splits import Origins
from ringless_models.training.loop import Job
from ringless_models.training.voice.calls import Calls
from ringless_models.training_settings import SoundSettings
from ringless_shared.protocol.bundle import SoundInput, VoiceSpec


class VoiceRecipe(ABC):
    """It is made from the study's `VoiceSettings`."""

    size: int
    clip = True
    """Whether the int8 file's ranges are a typical call's, and not the widest."""

    quantised = True
    """A model of a few hundred numbers gains nothing from int8, and stays in floating point."""

    @abstractmethod
    def input(self, shape: SoundSettings) -> SoundInput: ...

    @abstractmethod
    def train(self, job: Job, spec: VoiceSpec, calls: Calls, calibrating: bool) -> nn.Module: ...

    @abstractmethod
    def gallery(self, embeddings: np.ndarray, origins: Origins) -> Gallery: ...
