"""Recipe `compact` for sight: a small embedding network, trained with a cosine margin, and a gallery."""

from itertools import batched

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from ringless_models.gallery import Gallery, build_gallery, unit
from ringless_models.splits import Origins, day_folds, spread
from ringless_models.training import augment, distributed
from ringless_models.training.backbones import load_backbone, start_from_file
from ringless_models.training.loading import Batches, Example
from ringless_models.training.loop import Job
from ringless_models.training.margin import BATCH, MarginNetwork, MarginTraining
from ringless_models.training.sight.recipe import SightRecipe
from ringless_models.training_settings import SightSettings
from ringless_models.vision.preprocessing import GREY, to_input
from ringless_shared.protocol.bundle import Preprocessing

_RATE = 2e-3
_TRANSFORMER_RATE = 1e-4
_EPOCHS = 150
_FEWEST_STEPS, _MOST_STEPS = 600, 12_000
_FULL_RATE_PICTURES = 800
_TESTED_FOR_SIDE_VIEW, _SIDE_VIEW_FROM = 1000, 0.2


class Embedder(MarginNetwork):
    def __init__(self, settings: SightSettings, weights: str | None, birds: int) -> None:
        super().__init__()
        self.backbone = load_backbone(settings.backbone, weights, size=settings.size, num_classes=0)
        if type(self.backbone).__name__ == "MobileNetV3":
            # Its widening layer after the pooling serves ImageNet's classes and is half of the file.
            self.backbone.conv_head = self.backbone.norm_head = self.backbone.act2 = nn.Identity()
        start_from_file(self.backbone, weights, settings.backbone)
        with torch.no_grad():
            blank = torch.zeros(1, 3, settings.size, settings.size)
            features = self.backbone.eval().forward_features(blank)
            width = self.backbone.forward_head(features).shape[1]
        self.pool: nn.Module | None = None
        if features.ndim == 4 and features.shape[1] == width:
            # A mean over the picture would forget where a mark is, so each channel learns its own weights.
            weigh = nn.Conv2d(width, width, features.shape[2:], groups=width, bias=False)
            nn.init.constant_(weigh.weight, 1 / features[0, 0].numel())
            self.pool = nn.Sequential(weigh, nn.BatchNorm2d(width), nn.Flatten())
        # Markings are seldom symmetric, so a bird's mirror image serves as one more bird to tell apart.
        self.add_head(width, birds, 2)

    def forward(self, pictures: Tensor) -> Tensor:
        return (self.pool or self.backbone.forward_head)(self.backbone.forward_features(pictures))


def has_infrared(crops: np.ndarray) -> bool:
    """Whether more than the odd picture has no colour."""
    small = crops[:: 1 + len(crops) // 2000, ::8, ::8].astype(np.int16)
    coloured = (np.ptp(small, axis=3) > 4) & (np.abs(small - GREY).max(3) > 2)
    return bool((coloured.mean((1, 2)) < 0.05).mean() > 0.02)


def augmented(pixels: np.ndarray, random: Generator, grey: float) -> np.ndarray:
    pixels = augment.viewpoint(pixels, random, random.normal(0, 0.14), zoom=0.15, skew=0.08)
    if random.random() < 0.7:
        pixels = augment.roll(pixels, random)
    if random.random() < 0.3:
        pixels = augment.degrade(pixels, random, 1)
    pixels = augment.light(pixels, random, grey)
    return augment.hide_patch(pixels, random) if random.random() < 0.3 else pixels


def _batches(
    crops: np.ndarray, origins: Origins, training: np.ndarray, shape: Preprocessing, side_view: bool
) -> Batches:
    owns = [
        np.flatnonzero(training & (origins.individuals == name)) for name in np.unique(origins.individuals[training])
    ]
    # Colour is worth keeping unless some cameras cannot see it.
    grey = 0.3 if has_infrared(crops) else 0.03

    def draw(random: Generator, _: int) -> Example:
        # Every bird is drawn equally often, however often it came to the feeder.
        bird, mirrored = random.integers(len(owns)), random.integers(2)
        view = np.ascontiguousarray(crops[random.choice(owns[bird])][:, :: -1 if mirrored else 1])
        return to_input(augmented(view, random, grey)[None], shape)[0], 2 * bird + (0 if side_view else mirrored)

    return Batches(draw, BATCH)


@torch.no_grad()
def nearer_when_mirrored(
    network: nn.Module, crops: np.ndarray, shape: Preprocessing, origins: Origins, unseen: np.ndarray
) -> float:
    """The share of `unseen` pictures whose best match, among their own bird's on other days, is a mirror image.

    It is small for a face or a back with uneven markings, and larger for birds that are seen from either side.
    """
    rows = spread(origins.individuals, _TESTED_FOR_SIDE_VIEW)
    origins, unseen, device = origins[rows], unseen[rows], next(network.parameters()).device

    def embed(direction: int) -> np.ndarray:
        batches = (to_input(crops[list(some)][:, :, ::direction], shape) for some in batched(rows, BATCH, strict=False))
        return unit(np.concatenate([network(torch.from_numpy(batch).to(device)).cpu().numpy() for batch in batches]))

    network.eval()
    plain, folds = embed(1), day_folds(origins)
    comparable = (origins.individuals[:, None] == origins.individuals) & (folds[:, None] != folds)
    as_is, mirrored = (np.where(comparable, plain @ other.T, -1).max(1) for other in (plain, embed(-1)))
    nearer = (mirrored > as_is)[unseen & comparable.any(1)]
    return float(nearer.mean()) if len(nearer) else 0


def _rate(network: Embedder, pictures: int) -> float:
    convolutional = any(isinstance(layer, nn.BatchNorm2d) for layer in network.backbone.modules())
    # With few pictures, large steps wipe out what the backbone knew before.
    return (_RATE if convolutional else _TRANSFORMER_RATE) * min(1, pictures / _FULL_RATE_PICTURES) ** 0.5


class CompactRecipe(SightRecipe):
    mirror = True
    most_per_bird = 600

    def __init__(self, settings: SightSettings) -> None:
        self._settings, self.side_view = settings, settings.side_view
        self.input = Preprocessing(width=settings.size, height=settings.size, own_levels=True)
        self._training = MarginTraining("the sight model")

    def train(
        self,
        job: Job,
        crops: np.ndarray,
        origins: Origins,
        training: np.ndarray,
        validation: np.ndarray,
        calibrating: bool,
    ) -> Embedder:
        steps = self._settings.steps or np.clip(_EPOCHS * len(crops) // BATCH, _FEWEST_STEPS, _MOST_STEPS)
        names = np.unique(origins.individuals[training])
        torch.manual_seed(job.seed)
        network = Embedder(self._settings, job.weights, len(names))
        batches = _batches(crops, origins, training, self.input, bool(self.side_view))
        self._training.run(job, network, names, batches, steps, _rate(network, len(crops)), calibrating)
        if calibrating and self.side_view is None:
            share = distributed.from_leader(
                lambda: nearer_when_mirrored(network, crops, self.input, origins, ~training)
            )
            self.side_view = share > _SIDE_VIEW_FROM
        return network

    def gallery(self, network: nn.Module, embeddings: np.ndarray, origins: Origins) -> Gallery:
        return build_gallery(embeddings, origins.individuals, origins.days)
