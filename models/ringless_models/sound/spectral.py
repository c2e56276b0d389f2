"""Plain measurements of a call: its spectral shape and how that changes, its harmonics, its envelope and its rhythm.

They divide by no noise floor, so a call that fills its clip is measured as well as one with sound round it.
"""

from functools import cache

import numpy as np
from numpy.polynomial.legendre import legvander

from ringless_models.sound.clip import Clip
from ringless_models.sound.spectrogram import best_stretch, full_power, is_tight, noise_floor
from ringless_shared.protocol.bundle import SoundInput

_FILTERS, _COEFFICIENTS, _TRENDS, _ENVELOPE_DEGREE, _RHYTHMS, _SPACINGS = 40, 23, 12, 8, 16, 20
FEATURES = 3 * _COEFFICIENTS + 2 * _TRENDS + (_ENVELOPE_DEGREE + 1) + _RHYTHMS + _SPACINGS + 3
_RANGE = 1e-4
"""What is this far under the peak is left out, since noise hides it in all but the best recordings."""

_QUIET = 1e-3
"""Frames with less than this share of the loudest frame's power are outside the call, or a pause in it."""

_NOISE, _AUDIBLE = 2, 3
"""As multiples of the noise floor: what is taken from each band, and what a frame of the call must still have."""

_LEAST_FILLED = 0.2
"""A call runs on through its pauses for as long as this share of its frames have sound."""

_LAG = 3
_TINY = 1e-20


@cache
def _filters(spec: SoundInput) -> np.ndarray:
    """Triangles that are evenly spaced over the band on the mel scale, a column each."""
    mels = np.log(700 + np.fft.rfftfreq(spec.window, 1 / spec.rate))
    edges = np.linspace(np.log(700 + spec.low), np.log(700 + spec.high), _FILTERS + 2)
    # No triangle may fall between two of the FFT's bins.
    widths = np.maximum(edges[1] - edges[0], np.interp(edges[1:-1], mels, np.gradient(mels)))
    return np.maximum(0, 1 - np.abs(mels[:, None] - edges[1:-1]) / widths)


@cache
def _cosines() -> np.ndarray:
    """The cosine transform without its first term, which is only the loudness."""
    angles = np.outer(np.arange(_FILTERS) + 0.5, np.arange(1, _COEFFICIENTS + 1)) * np.pi / _FILTERS
    return np.cos(angles) * np.sqrt(2 / _FILTERS)


def _call_power(clip: Clip, spec: SoundInput) -> tuple[np.ndarray, np.ndarray]:
    """A row for each frame of the call, with 1 for the loudest value: by filter and less the noise, and by FFT bin."""
    bins = full_power(clip.at(spec.rate), spec.window, spec.hop)
    power, audible = bins @ _filters(spec), 0.0
    if not is_tight(clip, spec.call_seconds):
        floor = noise_floor(power.T)
        power, audible = np.maximum(power - _NOISE * floor, 0), _AUDIBLE * floor.sum()
    marked = clip.frames(spec.frame_seconds, len(power))
    levels = power[marked].sum(1)
    loud = levels >= np.clip(audible, _QUIET * levels.max(), 0.1 * levels.max())
    call = slice(*best_stretch(loud - _LEAST_FILLED))
    power, bins = power[marked][call], bins[marked][call][:, _filters(spec).any(1)]
    return power / (power.max() + _TINY), bins / (bins.max() + _TINY)


def _harmonics(bins: np.ndarray) -> np.ndarray:
    """For each frame, how strongly the spectrum ripples at each of several spacings, which shows the pitch."""
    levels = np.log(bins + _RANGE / 10)
    length = max(levels.shape[1], 4 * _SPACINGS)
    ripples = np.abs(np.fft.rfft((levels - levels.mean(1, keepdims=True)) * np.hanning(levels.shape[1]), length))
    # The slowest ripples are the spectrum's shape, which the cepstra have.
    parts = np.array_split(np.log(ripples + ripples.mean() + 1e-6)[:, 3:], _SPACINGS, axis=1)
    return np.column_stack([part.mean(1) for part in parts])


def _rhythm(levels: np.ndarray) -> np.ndarray:
    """How strongly the loudness pulses at each of several rates, in logs."""
    length = max(1024, len(levels))
    strengths = np.abs(np.fft.rfft(np.sqrt(levels), length)) ** 2
    rates, centres = np.log(np.arange(1, len(strengths)) / length), np.linspace(np.log(0.01), np.log(0.3), _RHYTHMS)
    bands = np.maximum(0, 1 - np.abs(rates[:, None] - centres) / (centres[1] - centres[0]))
    return np.log(strengths[1:] @ bands / bands.sum(0) / (strengths[0] + _TINY) + 1e-6)


def spectral_features(clip: Clip, spec: SoundInput) -> np.ndarray:
    """FEATURES numbers, none of which depends on the recording's gain. Louder frames count for more."""
    power, bins = _call_power(clip, spec)
    levels = (power.sum(1) + _TINY) / (power.sum(1).max() + _TINY)
    cepstra, weights = np.log(power + _RANGE) @ _cosines(), levels**0.25 / (levels**0.25).sum()
    mean = weights @ cepstra
    spread = np.sqrt(weights @ (cepstra - mean) ** 2)
    change = weights @ np.abs(cepstra - cepstra[np.maximum(np.arange(len(cepstra)) - _LAG, 0)])
    # The slope and the curvature through the call, whose pauses take up little of this time scale.
    times = 2 * np.cumsum(weights) - weights - 1
    trends = (legvander(times, 2)[:, 1:] * weights[:, None]).T @ cepstra[:, :_TRENDS]
    envelope = np.log(levels + _QUIET) @ legvander(np.linspace(-1, 1, len(levels)), _ENVELOPE_DEGREE) / len(levels)
    lengths = np.log([len(levels), 1 / (weights @ weights), levels.sum()])
    timbre = mean, np.log(spread + 1e-2), np.log(change + 1e-2), trends.ravel(), weights @ _harmonics(bins)
    return np.concatenate([*timbre, envelope, _rhythm(levels), lengths]).astype(np.float32)
