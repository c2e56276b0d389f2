"""Recipe `pretrained`: a strong backbone as it comes, and a projection that is learnt from the study's birds."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ringless_models.gallery import Gallery, discriminant_gallery
from ringless_models.metrics.answers import Embedded
from ringless_models.metrics.comparison import Measured
from ringless_models.metrics.cross_validation import on_other_days
from ringless_models.splits import Origins
from ringless_models.training.backbones import load_backbone, start_from_file
from ringless_models.training.export import export
from ringless_models.training.loop import Job
from ringless_models.training.sight.recipe import SightRecipe
from ringless_models.training_settings import SightSettings
from ringless_shared.errors import RinglessError
from ringless_shared.protocol.bundle import Preprocessing
from ringless_shared.records import NOT_OURS

_MIDDLE = 0.17
"""How far from a crop's middle its patches still count, as a standard deviation in shares of its side."""

_BORDER = 0.4
_SHARPNESS = 10


@dataclass(frozen=True)
class _Projection:
    patches: bool
    shrinkage: float
    centring: float


_PROJECTIONS = [_Projection(False, 1, 0.85), _Projection(True, 0.3, 0.8)]
"""The first suits animals that differ in their whole appearance, and the second those that differ in fine markings."""


class Backbone(nn.Module):
    """Joins a vision transformer's class token to the mean of its patches on the animal's body.

    Those are the patches near the crop's middle that are more like that middle than like its border.
    """

    def __init__(self, name: str, weights: str | None, size: int) -> None:
        super().__init__()
        self.transformer = load_backbone(name, weights, size=size, num_classes=0)
        if not getattr(self.transformer, "num_prefix_tokens", 0):
            raise RinglessError(f"recipe pretrained needs a vision transformer with a class token, and {name} is none")
        start_from_file(self.transformer, weights, name)
        side = self.transformer.patch_embed.grid_size[0]
        across = ((torch.arange(side) + 0.5) / side - 0.5).abs()
        middle = torch.exp(-(across[:, None] ** 2 + across**2) / _MIDDLE**2 / 2)
        border = (torch.maximum(across[:, None], across) > min(_BORDER, float(across[0]) - 0.01)).float()
        self.middle: Tensor
        self.border: Tensor
        for name, region in (("middle", middle), ("border", border)):
            self.register_buffer(name, (region / region.sum()).view(1, -1, 1))

    def forward(self, pictures: Tensor) -> Tensor:
        tokens = self.transformer.forward_features(pictures)
        patches = tokens[:, self.transformer.num_prefix_tokens :]
        middle, border = ((patches * region).sum(1, keepdim=True) for region in (self.middle, self.border))
        inwards = middle - border
        # From a half for a patch like the middle to minus a half for one like the border.
        along = ((patches - (middle + border) / 2) * inwards).sum(2, keepdim=True)
        along = along / ((inwards * inwards).sum(2, keepdim=True) + 1e-6)
        body = (patches * torch.sigmoid(_SHARPNESS * along) * self.middle).sum(1)
        return torch.cat([functional.normalize(tokens[:, 0]), functional.normalize(body)], 1)


def _gallery(projection: _Projection, embeddings: np.ndarray, origins: Origins) -> Gallery:
    used = embeddings.shape[1] if projection.patches else embeddings.shape[1] // 2
    return discriminant_gallery(
        embeddings, origins.individuals, origins.days, projection.shrinkage, projection.centring, used
    )


class PretrainedRecipe(SightRecipe):
    most_per_bird = 100

    def __init__(self, settings: SightSettings) -> None:
        self._backbone, size = settings.pretrained.backbone, settings.pretrained.size or 224
        self.input = Preprocessing(width=size, height=size)
        self._projection = _PROJECTIONS[0]

    def train(
        self,
        job: Job,
        crops: np.ndarray,
        origins: Origins,
        training: np.ndarray,
        validation: np.ndarray,
        calibrating: bool,
    ) -> Backbone:
        torch.manual_seed(job.seed)
        return Backbone(self._backbone, job.weights, self.input.width).eval()

    def export(self, job: Job, network: nn.Module, samples: np.ndarray) -> tuple[Path, Path]:
        return export(job, "sight", network, samples, dynamic=True)

    def tune(self, embeddings: np.ndarray, origins: Origins) -> None:
        everything, projections = np.ones(len(embeddings), bool), _PROJECTIONS
        if len(set(origins.individuals.tolist()) - {NOT_OURS}) < 3:
            # When one of two birds plays a stranger, the other alone has no mean to be centred on.
            projections = [replace(projection, centring=0) for projection in projections]

        def merit(projection: _Projection) -> float:
            def fit(which: np.ndarray) -> Gallery:
                return _gallery(projection, embeddings[which], origins[which])

            answers = on_other_days(fit, Embedded(embeddings), origins, everything, everything)
            return Measured(answers, answers.rivals).merits.mean()

        self._projection = max(projections, key=merit)

    def gallery(self, network: nn.Module, embeddings: np.ndarray, origins: Origins) -> Gallery:
        return _gallery(self._projection, embeddings, origins)
