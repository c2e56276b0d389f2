"""Recipe `kiwinet`: the network of Bedoya and Molles (2021), trained jointly with LAMDA."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from ringless_models.adequacy import log_odds, scaled
from ringless_models.gallery import Gallery, lamda_gallery
from ringless_models.sound.krgb import call_samples
from ringless_models.sound.voice import kiwinet_input
from ringless_models.splits import Origins
from ringless_models.training.backbones import load_vgg19, start_from_file
from ringless_models.training.loading import Batches, Example
from ringless_models.training.loop import Job, best_device, fit
from ringless_models.training.voice.calls import Calls, panned, stratified
from ringless_models.training.voice.recipe import VoiceRecipe
from ringless_models.training.voice.sound_shape import sound_input
from ringless_models.training_settings import SoundSettings, VoiceSettings
from ringless_shared.protocol.bundle import SoundInput, VoiceSpec

FEATURES = 32
HIDDEN = 4096
SITES = 6
ALPHA = 0.5
MOMENTUM = 0.9
FIRST_BATCH, FIRST_EPOCHS, FIRST_RATE = 8, 15, 1e-4
LAST_LAYER_FACTOR = 20
JOINT_BATCH, JOINT_EPOCHS, JOINT_RATE = 16, 100, 1e-3
DECAY, RESTART_EPOCHS = 0.01, 5
_RANDOM_START_RATE = 5e-5


class KiwiNet(nn.Module):
    """Table S1. `forward` ends at the 32 features, which is all that is deployed."""

    def __init__(self, birds: int, calls: int, weights: str | None) -> None:
        super().__init__()
        vgg = load_vgg19(weights)
        del vgg.pre_logits.fc1, vgg.head
        start_from_file(vgg, weights, "VGG19")
        self.features = vgg.features
        self.bottleneck = nn.Sequential(nn.Conv2d(512, FEATURES, 1, 2), nn.AdaptiveAvgPool2d(1), nn.Flatten())
        # The second dense layer is ImageNet's fc7, which timm keeps as a 1 × 1 convolution.
        fc6, fc7 = nn.Linear(FEATURES, HIDDEN), nn.Linear(HIDDEN, HIDDEN)
        given = vgg.get_submodule("pre_logits.fc2").state_dict()
        fc7.load_state_dict(given | {"weight": given["weight"].flatten(1)})
        hidden = [layer for dense in (fc6, fc7) for layer in (dense, nn.ReLU(), nn.Dropout(0.5))]
        self.classifier = nn.Sequential(*hidden, nn.Linear(HIDDEN, birds))
        # Each training call's latest features, from which LAMDA's scaling and prototypes come.
        self.latest: Tensor
        self.register_buffer("latest", torch.zeros(calls, FEATURES))

    def forward(self, pictures: Tensor) -> Tensor:
        return self.bottleneck(self.features(pictures))


def clustering_loss(features: Tensor, birds: Tensor, latest: Tensor, latest_birds: Tensor) -> Tensor:
    """Cross-entropy over the log adequacy degrees to each bird's prototype and to the non-informative class.

    The scaling comes from all training calls, so that a call's loss does not depend on its batch.
    """
    low, span = latest.amin(0), (latest.amax(0) - latest.amin(0)).clamp(min=1e-12)
    members = functional.one_hot(latest_birds).T.float()
    prototypes = members @ scaled(latest, low, span) / members.sum(1, keepdim=True)
    odds = functional.pad(log_odds(scaled(features, low, span), prototypes, torch), (0, 1))
    return functional.cross_entropy(functional.logsigmoid(odds), birds)


def restarting(steps_an_epoch: int) -> Callable[[int, int], float]:
    return lambda step, _: 1 / (1 + DECAY * (step % (RESTART_EPOCHS * steps_an_epoch)))


def optimiser_for(network: KiwiNet, rate: float, job: Job, last_layer_factor: float = 1) -> torch.optim.Optimizer:
    """The paper's rates are for fine-tuning ImageNet's weights, and hardly move random ones."""
    if job.weights == "none":
        return torch.optim.Adam(network.parameters(), _RANDOM_START_RATE, fused=True)
    *earlier, weight, bias = network.parameters()
    groups: list[dict[str, object]] = [{"params": earlier}, {"params": [weight, bias], "lr": rate * last_layer_factor}]
    return torch.optim.SGD(groups, rate, MOMENTUM, fused=True)


class TrainingPictures:
    """Each call as it was recorded, and once more under a background from each of up to six sites."""

    def __init__(self, calls: Calls, spec: VoiceSpec, seed: int) -> None:
        self._spec, self._seed, random = spec, seed, np.random.default_rng(seed)
        self._sounds = [call_samples(calls.clip(call), spec.input) for call in range(len(calls))]
        sites = list(calls.backgrounds.values())
        chosen = (sites[site] for site in random.permutation(len(sites))[:SITES])
        self._sites = [[clip.at(spec.input.rate) for clip in clips] for clips in chosen]
        self._partners = stratified([len(site) for site in self._sites], len(calls), random)

    def __len__(self) -> int:
        return len(self._sounds) * (1 + len(self._sites))

    def sound(self, item: int) -> np.ndarray:
        """The first items are the calls alone."""
        turn, call = divmod(item, len(self._sounds))
        if turn == 0:
            return self._sounds[call]
        return panned(self._sounds[call], self._sites[turn - 1][self._partners[call, turn - 1]])

    def picture(self, item: int) -> np.ndarray:
        return kiwinet_input(self.sound(item), self._spec)

    def __call__(self, _: Generator, number: int) -> Example:
        """An epoch shows every item once, in an order of its own. The label is the call's row."""
        epoch, place = divmod(number, len(self))
        item = int(np.random.default_rng([self._seed, epoch]).permutation(len(self))[place])
        return self.picture(item), item % len(self._sounds)


class KiwiNetRecipe(VoiceRecipe):
    clip = False

    def __init__(self, settings: VoiceSettings) -> None:
        self._settings = settings
        self.size = settings.kiwinet_size

    def input(self, shape: SoundSettings) -> SoundInput:
        """For kiwi, the paper's window of 1,024 samples every 256 at 8 kHz. Shorter calls get shorter windows."""
        spec = sound_input(shape, 900, 0.032)
        return spec.model_copy(update={"window": 4 * spec.hop, "low": 0.0, "high": spec.rate / 2})

    def train(self, job: Job, spec: VoiceSpec, calls: Calls, calibrating: bool) -> KiwiNet:
        names, birds = np.unique(calls.origins.individuals, return_inverse=True)
        torch.manual_seed(job.seed)
        network = KiwiNet(len(names), len(calls), job.weights).to(best_device())
        pictures = TrainingPictures(calls, spec, job.seed)
        pool = len(pictures)
        labels = torch.from_numpy(birds).to(best_device())

        def network_loss(batch: Tensor, which: Tensor) -> Tensor:
            return functional.cross_entropy(network.classifier(network(batch)), labels[which])

        def joint_loss(batch: Tensor, which: Tensor) -> Tensor:
            features = network(batch)
            network.latest[which] = features.detach()
            named = functional.cross_entropy(network.classifier(features), labels[which])
            return ALPHA * named + (1 - ALPHA) * clustering_loss(features, labels[which], network.latest, labels)

        stage = "the calibration run" if calibrating else "KiwiNet"
        optimiser = optimiser_for(network, FIRST_RATE, job, LAST_LAYER_FACTOR)
        steps = job.cut(FIRST_EPOCHS * -(-pool // FIRST_BATCH))
        fit(job, stage, network, optimiser, Batches(pictures, FIRST_BATCH), network_loss, steps, lambda *_: 1)
        with torch.no_grad():
            for call in range(len(calls)):
                network.latest[call] = network(torch.from_numpy(pictures.picture(call)[None]).to(best_device()))[0]
        optimiser, epoch = optimiser_for(network, JOINT_RATE, job), -(-pool // JOINT_BATCH)
        steps = job.cut(self._settings.steps or JOINT_EPOCHS * epoch)
        fit(
            job,
            f"{stage} with LAMDA",
            network,
            optimiser,
            Batches(pictures, JOINT_BATCH),
            joint_loss,
            steps,
            restarting(epoch),
        )
        return network

    def gallery(self, embeddings: np.ndarray, origins: Origins) -> Gallery:
        return lamda_gallery(embeddings, origins.individuals)
