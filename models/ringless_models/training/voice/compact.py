"""Recipe `compact` for voice: a small network that hears a call in windows, and a gallery."""

from itertools import product

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from ringless_models.gallery import Gallery, build_gallery
from ringless_models.sound.spectrogram import ROWS, call_ratios
from ringless_models.sound.voice import at_least, liveliness, to_picture
from ringless_models.splits import Origins
from ringless_models.training import sound_augment as augment
from ringless_models.training.backbones import start_from_file
from ringless_models.training.layers import convolution
from ringless_models.training.loading import Batches, Example
from ringless_models.training.loop import Job
from ringless_models.training.margin import BATCH, MarginNetwork, MarginTraining
from ringless_models.training.voice.calls import Calls
from ringless_models.training.voice.recipe import VoiceRecipe
from ringless_models.training.voice.sound_shape import voice_input
from ringless_models.training_settings import SoundSettings, VoiceSettings
from ringless_shared.protocol.bundle import SoundInput, VoiceSpec

_RATE = 3e-3
_WIDTH, _FEATURES = 24, 512
_STEPS_A_BIRD, _FEWEST_STEPS, _MOST_STEPS = 150, 1000, 10_000
_WOBBLE = 0.015
_OTHER_BIRDS = 0.5
_NOBODY, _STRAYS = -1, 4
_SNRS = -0.6, 2.5
"""In bels, over the whole band."""

_VARIANTS = list(product((1, -1), (1, -1), np.exp([-0.1, 0, 0.1])))
"""A study has few birds. Each one's calls played backwards, upside down, lower and higher serve as more."""


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layer = convolution(width, width)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.layer(features)


class VoiceNetwork(MarginNetwork):
    """It averages over time, and never over pitch.

    It starts from random weights, which did better than ImageNet's, or from the `weights` of another voice model.
    """

    def __init__(self, birds: int, weights: str | None = None) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            convolution(1, _WIDTH, 2, 5, 2),
            convolution(_WIDTH, 2 * _WIDTH, 2),
            _Residual(2 * _WIDTH),
            convolution(2 * _WIDTH, 4 * _WIDTH, 2),
            _Residual(4 * _WIDTH),
            convolution(4 * _WIDTH, 4 * _WIDTH, 2),
            convolution(4 * _WIDTH, _FEATURES, size=(ROWS // 16, 3), padding=0),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
        )
        start_from_file(self, weights, "the compact voice network, as a bundle's voice-0.weights.pt does")
        self.add_head(_FEATURES, birds, len(_VARIANTS))

    def forward(self, pictures: Tensor) -> Tensor:
        return self.layers(pictures)

    def loss(self, pictures: Tensor, classes: Tensor) -> Tensor:
        """A window counts by its embedding's size, so one with only other sounds in it learns a small one."""
        embeddings, ours = self(pictures), classes != _NOBODY
        sizes = embeddings.square().sum(1)
        stray = sizes[~ours].sum() / (~ours).sum().clamp(min=1) / sizes[ours].mean()
        return self.margin_loss(embeddings[ours], classes[ours]) + stray


class _Windows:
    """Draws windows of the calls, each as it might have sounded somewhere else."""

    def __init__(self, calls: Calls, spec: VoiceSpec, job: Job) -> None:
        self._input, self._frames = spec.input, spec.size
        clips = map(calls.clip, job.progress(range(len(calls)), "Reading calls", len(calls)))
        self._calls = [at_least(call_ratios(clip, spec.input), spec.size) for clip in clips]
        self._starts = [np.flatnonzero(liveliness(ratios, spec.size)) for ratios in self._calls]
        self._sites = [[call_ratios(clip, spec.input) for clip in clips] for clips in calls.backgrounds.values()]
        self._birds = calls.origins.individuals
        self.names = np.unique(self._birds)
        self._owns = [np.flatnonzero(self._birds == name) for name in self.names]

    def _background(self, random: Generator) -> np.ndarray:
        """Every site is equally likely, however much of it was recorded."""
        if not self._sites or random.random() < 0.1:
            return augment.hiss(self._frames, random)
        site = self._sites[random.integers(len(self._sites))]
        noise = augment.some_frames(site[random.integers(len(site))], self._frames, random)
        if random.random() < _OTHER_BIRDS:  # Whatever sings in it comes nearer, and at another pitch.
            noise = augment.window(
                noise, self._input, self._frames // 2, self._frames, np.exp(random.normal(0, 0.2)), 1
            )
            noise = augment.nearer(noise, 10 ** random.uniform(0, 2.5))
        return noise

    def _window(self, number: int, random: Generator) -> np.ndarray:
        bird, variant = divmod(number, len(_VARIANTS))
        call, (forwards, upwards, pitch) = random.choice(self._owns[bird]), _VARIANTS[variant]
        middle = int(random.choice(self._starts[call])) + self._frames // 2
        pitch, pace = pitch * np.exp(random.normal(0, _WOBBLE / 2)), np.exp(random.normal(0, _WOBBLE))
        ratios = augment.window(self._calls[call], self._input, middle, self._frames, pitch, pace)
        ratios = augment.coloured(ratios, random)
        if random.random() < 0.5:
            ratios = augment.echo(ratios, random, self._input)
        if random.random() < 0.8:
            gain = np.float32(min(1, 10 ** random.uniform(*_SNRS) / (ratios.mean() + 1e-6))) * augment.tilt(random)
            ratios = augment.mix(ratios, self._background(random), gain)
        if random.random() < 0.3:  # A neighbour, further off.
            other = augment.some_frames(self._calls[random.integers(len(self._calls))], self._frames, random)
            ratios = ratios + other * min(1, ratios.mean() / (other.mean() + 1e-6) * 10 ** random.uniform(-2, -0.8))
        picture = to_picture(ratios)
        if random.random() < 0.3:
            row = random.integers(ROWS)
            picture[:, row : row + random.integers(ROWS // 6)] = picture.min()
        return picture[:, ::upwards, ::forwards]

    def __call__(self, random: Generator, number: int) -> Example:
        if number % (BATCH + _STRAYS) >= BATCH:
            return to_picture(self._background(random)), _NOBODY
        label = int(random.integers(len(self.names) * len(_VARIANTS)))
        return self._window(label, random), label


class CompactVoiceRecipe(VoiceRecipe):
    size = 80

    def __init__(self, settings: VoiceSettings) -> None:
        self._settings, self._training = settings, MarginTraining("the voice model")

    def input(self, shape: SoundSettings) -> SoundInput:
        """A window is a third of a call, and at most 2.6 s: a few syllables of a warbler or of a kiwi."""
        return voice_input(shape)

    def train(self, job: Job, spec: VoiceSpec, calls: Calls, calibrating: bool) -> VoiceNetwork:
        windows = _Windows(calls, spec, job)
        torch.manual_seed(job.seed)
        network = VoiceNetwork(len(windows.names), job.weights)
        steps = self._settings.steps or np.clip(_STEPS_A_BIRD * len(windows.names), _FEWEST_STEPS, _MOST_STEPS)
        self._training.run(job, network, windows.names, Batches(windows, BATCH + _STRAYS), steps, _RATE, calibrating)
        return network

    def gallery(self, embeddings: np.ndarray, origins: Origins) -> Gallery:
        return build_gallery(embeddings, origins.individuals, origins.days)
