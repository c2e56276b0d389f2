"""Recipe `vgg19`: the classifier of Ferreira et al. (2020)."""

from dataclasses import replace
from typing import Any

import cv2
import numpy as np
import torch
from numpy.random import Generator
from skimage.metrics import structural_similarity
from torch import Tensor, nn
from torch.nn import functional

from ringless_models.gallery import Gallery
from ringless_models.splits import Origins, spread
from ringless_models.training import augment, distributed
from ringless_models.training.backbones import start_from_file, vgg19_features
from ringless_models.training.loading import Batches, Example
from ringless_models.training.loop import Job, best_device, fit, load_state, save_state
from ringless_models.training.sight.recipe import SightRecipe
from ringless_models.training_settings import SightSettings, Vgg19Settings
from ringless_models.vision.preprocessing import to_input
from ringless_shared.protocol.bundle import Preprocessing

TRAINING_PER_BIRD, VALIDATION_PER_BIRD = 900, 100
BATCH = 8
RATE = 1e-5
PATIENCE = 10
MOST_SIMILAR = 0.55


class Vgg19(nn.Module):
    """Gives the 256 values before the softmax layer, which travels in the gallery."""

    def __init__(self, birds: int, size: int, dropout: float, weights: str | None) -> None:
        super().__init__()
        self.features = vgg19_features(weights)
        start_from_file(self, weights, "VGG19")
        self.dense = nn.Sequential(
            nn.Dropout(dropout), nn.Flatten(), nn.Linear(512 * (size // 32) ** 2, 256), nn.ReLU()
        )
        self.classes = nn.Linear(256, birds)

    def forward(self, pictures: Tensor) -> Tensor:
        return self.dense(self.features(pictures))


def dissimilar(crops: np.ndarray, candidates: np.ndarray, most: int) -> np.ndarray:
    """Candidates in random order, each kept only if its SSIM with all those kept is under 0.55."""
    kept: dict[int, np.ndarray] = {}
    for index in np.random.default_rng(0).permutation(candidates):
        grey = cv2.cvtColor(crops[index], cv2.COLOR_RGB2GRAY)
        if len(kept) < most and all(structural_similarity(grey, other) < MOST_SIMILAR for other in kept.values()):
            kept[index] = grey
    return np.array(sorted(kept), int)


def oversample(training: np.ndarray, days: np.ndarray) -> np.ndarray:
    """One bird's 900 training pictures: a spread of them, or all of them repeated."""
    return np.resize(training[spread(days, TRAINING_PER_BIRD)], TRAINING_PER_BIRD)


def augmented(pixels: np.ndarray, random: Generator, settings: Vgg19Settings) -> np.ndarray:
    if settings.flips:
        pixels = np.ascontiguousarray(pixels[:: random.choice([-1, 1]), :: random.choice([-1, 1])])
    pixels = augment.viewpoint(pixels, random, np.radians(random.uniform(-40, 40)), zoom=0.2, skew=0)
    # The untouched picture, each of the four degradations, and a pair of them are equally likely.
    return augment.degrade(pixels, random, int(random.choice([0, 1, 1, 1, 1, 2]))) if settings.blur else pixels


class Vgg19Recipe(SightRecipe):
    most_per_bird = 2 * (TRAINING_PER_BIRD + VALIDATION_PER_BIRD)

    def __init__(self, settings: SightSettings) -> None:
        self._settings = settings.vgg19
        # The paper's [0, 1] is replaced by the mean and deviation that these ImageNet weights were trained with.
        self.input = Preprocessing(width=settings.vgg19.size, height=settings.vgg19.size)

    def validating(self, crops: np.ndarray, origins: Origins, validation: np.ndarray) -> np.ndarray:
        """Up to 100 for each bird. A bird seen in one place on one day, as in an enclosure, passes the SSIM filter."""
        chosen = np.zeros_like(validation)
        for name in np.unique(origins.individuals):
            bird = origins.individuals == name
            own = np.flatnonzero(bird & validation)
            if self._settings.enclosure or len(set(origins.days[bird].tolist())) == 1:
                chosen[dissimilar(crops, own, VALIDATION_PER_BIRD)] = True
            else:
                chosen[own[spread(origins.days[own], VALIDATION_PER_BIRD)]] = True
        return chosen

    def train(
        self,
        job: Job,
        crops: np.ndarray,
        origins: Origins,
        training: np.ndarray,
        validation: np.ndarray,
        calibrating: bool,
    ) -> Vgg19:
        names = np.unique(origins.individuals[training])
        labels = np.searchsorted(names, origins.individuals)
        owns = [np.flatnonzero(training & (origins.individuals == name)) for name in names]
        pool = np.concatenate([oversample(own, origins.days[own]) for own in owns])
        torch.manual_seed(job.seed)
        network = Vgg19(len(names), self.input.width, self._settings.dropout, job.weights).to(best_device())

        def draw(random: Generator, _: int) -> Example:
            chosen = random.choice(pool)
            pixels = augmented(crops[chosen], random, self._settings)
            return to_input(pixels[None], self.input)[0], labels[chosen]

        def loss_of(pictures: Tensor, wanted: Tensor) -> Tensor:
            return functional.cross_entropy(network.classes(network(pictures)), wanted)

        @torch.no_grad()
        def validation_loss() -> float:
            which, total = np.flatnonzero(validation), 0.0
            for some in np.split(which, range(BATCH, len(which), BATCH)):
                batch = (
                    torch.from_numpy(part).to(best_device())
                    for part in (to_input(crops[some], self.input), labels[some])
                )
                total += float(loss_of(*batch)) * len(some)
            return total / len(which)

        # Each phase starts from the best network so far, and ends when over ten epochs in a row are no better.
        saved, best = job.folder / "epochs.pt", job.folder / "best.pt"
        state: dict[str, Any] = load_state(saved) or {"phase": 0, "epoch": 1, "stale": 0, "loss": float("inf")}
        while state["phase"] < 2:
            kind, rate = ((torch.optim.Adam, RATE), (torch.optim.SGD, RATE / 10))[state["phase"]]
            optimiser = kind(network.parameters(), rate)
            if "network" in state:
                network.load_state_dict(state["network"])
                optimiser.load_state_dict(state["optimiser"])
            elif state["phase"]:
                network.load_state_dict(load_state(best))
            stage = f"{'the calibration run' if calibrating else 'VGG19'} with {kind.__name__}, epoch {state['epoch']}"
            epoch = replace(job, folder=job.folder / "epoch")
            fit(
                epoch,
                stage,
                network,
                optimiser,
                Batches(draw, BATCH),
                loss_of,
                job.cut(len(pool) // BATCH),
                lambda *_: 1,
            )
            if (loss := distributed.from_leader(validation_loss)) < state["loss"]:
                save_state(network.state_dict(), best)
                state |= {"loss": loss, "stale": -1}
            if job.steps or state["stale"] + 1 > PATIENCE:
                state = {"phase": state["phase"] + 1, "epoch": 1, "stale": 0, "loss": state["loss"]}
            else:
                state |= {"epoch": state["epoch"] + 1, "stale": state["stale"] + 1}
                state |= {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
            save_state(state, saved)
            for checkpoint in epoch.folder.iterdir():
                checkpoint.unlink()
        network.load_state_dict(load_state(best))
        return network.eval()

    def gallery(self, network: nn.Module, embeddings: np.ndarray, origins: Origins) -> Gallery:
        names = np.unique(origins.individuals).tolist()
        layer = network.get_submodule("classes").state_dict()
        return Gallery(
            names, np.ones(len(names), int), layer["weight"].cpu().numpy(), biases=layer["bias"].cpu().numpy()
        )
