"""Random changes to spectrograms, which hold each frequency's power over its noise floor."""

from functools import cache

import cv2
import numpy as np
import torch
from numpy.random import Generator

from ringless_models.sound.spectrogram import ROWS
from ringless_shared.protocol.bundle import SoundInput

_ECHO_FRAMES = 48
_POOL = ROWS * 4096


@cache
def _pool(shape: float) -> np.ndarray:
    pool = np.random.default_rng(round(100 * shape)).standard_gamma(shape, _POOL, np.float32) / np.float32(shape)
    pool.flags.writeable = False
    return pool


def _speckle(shape: float, frames: int, random: Generator) -> np.ndarray:
    """Gamma noise with a mean of 1. Drawing it afresh would cost more than the detector's network does."""
    start = random.integers(_POOL - ROWS * frames + 1)
    return _pool(shape)[start : start + ROWS * frames].reshape(ROWS, frames)


def _single(ratios: np.ndarray) -> np.ndarray:
    """Torch widens half precision many times faster than numpy."""
    return torch.from_numpy(ratios).float().numpy()


def window(ratios: np.ndarray, spec: SoundInput, middle: float, frames: int, pitch: float, pace: float) -> np.ndarray:
    """`frames` frames round `middle`, with frequencies multiplied by `pitch` and played `pace` times as fast."""
    lowest = (spec.low / pitch - spec.low) * (ROWS - 1) / (spec.high - spec.low)
    start = middle - frames // 2 * pace
    first = min(max(0, int(start)), ratios.shape[1] - 1)
    part = _single(ratios[:, first : first + int(frames * pace) + 3])
    places = np.array([[pace, 0, start - first], [0, 1 / pitch, lowest]])
    return cv2.warpAffine(part, places, (frames, ROWS), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderValue=(1,))


def sources(middle: float, frames: int, pace: float) -> np.ndarray:
    """Where each frame of a window comes from."""
    return middle + (np.arange(frames) - frames // 2) * pace


def echo(ratios: np.ndarray, random: Generator, spec: SoundInput) -> np.ndarray:
    """As from further into a wood."""
    tail = np.exp(-np.arange(_ECHO_FRAMES) * spec.frame_seconds / random.uniform(0.015, 0.09))
    share = random.uniform(0, 1.5)
    echoes = cv2.filter2D(ratios, -1, tail[None, ::-1] / tail.sum(), anchor=(_ECHO_FRAMES - 1, 0))
    np.maximum(echoes, 0, out=echoes)
    echoes *= _speckle(1.5, ratios.shape[1], random)
    return cv2.addWeighted(ratios, 1 / (1 + share), echoes, share / (1 + share), 0)


def nearer(ratios: np.ndarray, gain: np.ndarray | float, floor: float = 6) -> np.ndarray:
    """What stands above the `floor` grows by `gain` times itself, and the noise stays as it is."""
    return ratios + np.maximum(ratios - floor, 0) * np.asarray(gain, np.float32)


def tilt(random: Generator, decibels: float = 4, knots: int = 5) -> np.ndarray:
    """A gain for each row, as another distance and another site's noise would give."""
    curve = cv2.resize(random.normal(0, decibels, (knots, 1)), (1, ROWS), interpolation=cv2.INTER_CUBIC)
    return (10 ** (curve / 10)).astype(np.float32)


def coloured(ratios: np.ndarray, random: Generator) -> np.ndarray:
    """Trunks and the ground favour some pitches on the way to each recorder."""
    gains = tilt(random, random.uniform(0, 7), int(random.integers(6, 25)))
    return nearer(ratios, gains - 1, floor=3)


def mix(ratios: np.ndarray, background: np.ndarray, gain: np.ndarray | float) -> np.ndarray:
    """Both have a floor of 1, and so has the mixture. A low `gain` buries the first."""
    return (ratios * gain + background) / (gain + 1)


def some_frames(ratios: np.ndarray, frames: int, random: Generator) -> np.ndarray:
    """From a random place, going round again if there are too few."""
    start = random.integers(max(1, ratios.shape[1] - frames + 1))
    rounds = -(-frames // ratios.shape[1])
    return _single((np.tile(ratios, rounds) if rounds > 1 else ratios)[:, start : start + frames])


def hiss(frames: int, random: Generator) -> np.ndarray:
    """What steady noise of any colour looks like over its floor."""
    return _speckle(int(random.integers(4, 13)) / 4, frames, random) * np.float32(1.3)
