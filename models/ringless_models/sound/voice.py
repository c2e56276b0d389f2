"""Running a voice model: from a call to its embedding."""

import numpy as np

from ringless_models.gallery import unit
from ringless_models.runtime import Runtime
from ringless_models.sound.clip import Clip
from ringless_models.sound.krgb import call_picture, call_samples
from ringless_models.sound.spectral import spectral_features
from ringless_models.sound.spectrogram import call_ratios, excess, peak
from ringless_models.vision.preprocessing import to_input
from ringless_shared.protocol.bundle import Preprocessing, VoiceSpec

_RANGE = 10 ** (-22 / 10)
"""What is this far under a window's peaks is left out, so that a near bird looks like a far one."""

_MOST_WINDOWS = 32


def to_picture(ratios: np.ndarray) -> np.ndarray:
    levels = np.log(ratios + max(1, peak(ratios, 100) * _RANGE), dtype=np.float32)
    levels -= levels.mean()
    levels /= np.linalg.norm(levels) / np.float32(levels.size**0.5) + 0.1
    return levels[None]


def at_least(ratios: np.ndarray, frames: int) -> np.ndarray:
    lack = max(0, frames - ratios.shape[1])
    return np.pad(ratios, ((0, 0), (lack // 2, lack - lack // 2)), constant_values=1)


def liveliness(ratios: np.ndarray, frames: int) -> np.ndarray:
    """For each place where a window could start; 0 where it would hold under half as much sound as the best."""
    sums = np.cumsum(np.concatenate([[0], excess(ratios).mean(0) + 1e-6]))
    windows = sums[frames:] - sums[:-frames]
    return np.where(windows >= windows.max() / 2, windows, 0)


def kiwinet_input(samples: np.ndarray, spec: VoiceSpec) -> np.ndarray:
    picture = call_picture(samples, spec.input, (spec.size, spec.size))
    return to_input(picture[None], Preprocessing(width=spec.size, height=spec.size))[0]


def inputs_of(clip: Clip, spec: VoiceSpec) -> tuple[np.ndarray, np.ndarray]:
    """What the model is given, and how much each counts: the lively windows for `compact`, or else the whole call."""
    if spec.recipe == "spectral":
        return spectral_features(clip, spec.input)[None, None, :, None], np.ones(1)
    if spec.recipe == "kiwinet":
        return kiwinet_input(call_samples(clip, spec.input), spec)[None], np.ones(1)
    ratios = at_least(call_ratios(clip, spec.input), spec.size)
    weights, hop = liveliness(ratios, spec.size), spec.size // 3
    starts = np.arange(weights.argmax() % hop, len(weights), hop)
    starts = starts[np.argsort(-weights[starts], kind="stable")[:_MOST_WINDOWS]]
    starts = starts[weights[starts] > 0]
    return np.stack([to_picture(ratios[:, start : start + spec.size]) for start in starts]), weights[starts]


class Voice:
    def __init__(self, runtime: Runtime, spec: VoiceSpec) -> None:
        self._runtime = runtime
        self.spec = spec

    def embed(self, clip: Clip) -> np.ndarray:
        inputs, weights = inputs_of(clip, self.spec)
        outputs = np.concatenate([self._runtime.run(window[None])[0] for window in inputs])
        if self.spec.recipe != "compact":
            return outputs[0]
        # The network answers more strongly to a window that holds the kind of call it knows.
        return unit((weights * np.square(outputs).sum(1)) @ outputs).astype(np.float32)
