"""Fitting the spectrogram to a species: its band and the length of its calls, from examples of them."""

from collections.abc import Iterable

import numpy as np
from scipy import ndimage

from ringless_models.sound.clip import Clip
from ringless_models.sound.spectrogram import best_stretch, excess, full_power, is_tight, noise_floor
from ringless_models.training_settings import SoundSettings
from ringless_shared.protocol.bundle import SoundInput

_RATES = (8000, 12_000, 16_000, 24_000, 32_000, 48_000, 96_000)
_GRID = np.arange(0, 48_001, 50)
_FRAME_SECONDS = 0.01
_RANGE = 1e-4


def _measure(clip: Clip) -> tuple[np.ndarray, float] | None:
    """How the clip's call is shared among the frequencies of the grid, and how long it lasts."""
    hop = round(_FRAME_SECONDS * clip.rate)
    power, tight = full_power(clip.samples, 2 * hop, hop).T, is_tight(clip)
    # A tight clip's floor can be far below the call, whose faintest overtones would then set the band.
    floor = np.maximum(noise_floor(power, tight), _RANGE * power.max() if tight else 0)
    loud = excess(ndimage.uniform_filter(power / floor[:, None], 3))
    if clip.end is not None:
        first, last = int(clip.start / _FRAME_SECONDS), int(clip.end / _FRAME_SECONDS) + 1
    elif tight:
        active = np.sqrt(loud.mean(0))
        first, last = best_stretch(active - active.max() / 2)
    else:
        # A call is where sound is denser than in the file as a whole, however long the pauses within it.
        active = np.sqrt(loud.mean(0))
        first, last = best_stretch(active - active.mean())
    profile = np.interp(_GRID, np.fft.rfftfreq(2 * hop, 1 / clip.rate), loud[:, first:last].sum(1), right=0)
    return (profile / profile.sum(), (last - first) * _FRAME_SECONDS) if profile.any() else None


def infer_shape(settings: SoundSettings, clips: Iterable[Clip]) -> SoundSettings:
    """The settings, with whatever they leave open filled in. Values are rounded, so that they seldom change."""
    given = settings.filled()
    if given.rate and given.band and given.call_seconds:
        return given
    rates, measured = [], []
    for clip in clips:
        rates.append(clip.rate)
        if measure := _measure(clip):
            measured.append(measure)
    top = min(given.rate or np.inf, np.median(rates), _RATES[-1]) / 2
    low, high, seconds = 0.0, top, 2.0
    if measured:
        lows, highs = np.transpose(
            [_GRID[np.searchsorted(np.cumsum(profile), [0.03, 0.97])] for profile, _ in measured]
        )
        # The odd file with wind or another bird in it must not widen the band.
        low, high = np.quantile(lows, 0.2, method="higher"), np.quantile(highs, 0.8, method="lower")
        # Birds yet to be heard may sing lower or higher.
        spare = max(0.08 * (high - low), 0.1 * low, 200)
        low, high = max(0, (low - spare) // 100 * 100), min(top, -(-(high + spare) // 100) * 100)
        seconds = float(f"{np.clip(np.median([length for _, length in measured]), 0.1, 120):.2g}")
    band = given.band or (float(min(low, high - 400)), float(high))
    rate = given.rate or next(rate for rate in _RATES if rate >= 2 * band[1])
    return SoundSettings(rate=rate, band=band, call_seconds=given.call_seconds or seconds)


def sound_input(
    shape: SoundSettings, frames_per_call: int, longest_frame: float, shortest_window: float = 0
) -> SoundInput:
    """A call gets about the same number of frames whatever its length, within what an ear could use."""
    assert shape.rate and shape.band and shape.call_seconds
    frame = np.clip(shape.call_seconds / frames_per_call, 0.002, longest_frame)
    hop = 16 * max(1, round(frame * shape.rate / 16))
    (low, high), window = shape.band, max(2 * hop, 16 * round(shortest_window * shape.rate / 16))
    return SoundInput(rate=shape.rate, low=low, high=high, call_seconds=shape.call_seconds, window=window, hop=hop)


def voice_input(shape: SoundSettings) -> SoundInput:
    """250 frames to a call. However short the call, a window is long enough to tell its harmonics apart."""
    return sound_input(shape, 250, 0.032, 0.0107)


def detector_input(shape: SoundSettings) -> SoundInput:
    """For kiwi, an answer every half second."""
    return sound_input(shape, 256, 0.064)
