"""Bedoya and Molles's picture of a call: a median-equalised spectrogram, in black, red, green and blue."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from ringless_models.sound.clip import Clip
from ringless_models.sound.spectrogram import full_power
from ringless_shared.protocol.bundle import SoundInput

_TINY = 1e-20
_COLOURS = np.array([[0, 0, 0], [255, 0, 0], [0, 255, 0], [0, 0, 255]])


def median_equalised(power: np.ndarray) -> np.ndarray:
    """The paper's Equation 1, after its 5 × 1 median filter. Rows are frequencies."""
    soft = np.sort(sliding_window_view(np.pad(power, ((2, 2), (0, 0)), "edge"), 5, axis=0))[..., 2] + _TINY
    ratios = soft / np.median(soft, axis=1, keepdims=True)
    a, b = soft.flat[ratios.argmin()], soft.flat[ratios.argmax()]
    return abs(b - a) / ratios.max() * ratios + a


def krgb(levels: np.ndarray) -> np.ndarray:
    """Bytes, running through the four colours at even steps of the picture's own range."""
    shares = (levels - levels.min()) / max(float(np.ptp(levels)), _TINY)
    channels = [np.interp(shares, np.linspace(0, 1, len(_COLOURS)), channel) for channel in _COLOURS.T]
    return np.stack(channels, axis=-1).round().astype(np.uint8)


def call_samples(clip: Clip, spec: SoundInput) -> np.ndarray:
    return clip.at(spec.rate)[round(clip.start * spec.rate) : clip.end and round(clip.end * spec.rate)]


def call_picture(samples: np.ndarray, spec: SoundInput, size: tuple[int, int]) -> np.ndarray:
    """The whole call at this width and height, with high frequencies at the top."""
    bins = np.fft.rfftfreq(spec.window, 1 / spec.rate)
    power = full_power(samples, spec.window, spec.hop).T[(bins >= spec.low) & (bins <= spec.high)]
    decibels = Image.fromarray((10 * np.log10(median_equalised(power)[::-1])).astype(np.float32))
    # `resize` would average over more than the paper's 2 × 2 neighbours.
    small = decibels.transform(size, Image.Transform.EXTENT, (0, 0, *decibels.size), Image.Resampling.BILINEAR)
    return krgb(np.asarray(small))
