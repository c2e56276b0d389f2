"""From sound to how far each frequency stands above its own noise. Training and stations both come through here."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ringless_models.sound.clip import Clip
from ringless_shared.protocol.bundle import SoundInput

ROWS = 64
_SMOOTHED = 8
_NOISE_QUANTILE = 0.2
_MOSTLY, _TIGHT_SECONDS = 0.8, (0.5, 2)
_CHANCE = 4
"""Noise alone seldom rises this far above its floor."""


def full_power(samples: np.ndarray, window: int, hop: int) -> np.ndarray:
    """A row per frame and a column per FFT bin. Sound shorter than a window gives one frame."""
    if len(samples) < window:
        samples = np.pad(samples, (0, window - len(samples)))
    spectra = np.fft.rfft(sliding_window_view(samples, window)[::hop] * _hann(window))
    return (spectra.real**2 + spectra.imag**2).astype(np.float32, copy=False)


@cache
def _hann(window: int) -> np.ndarray:
    return np.hanning(window + 1)[:-1].astype(np.float32)


@cache
def _bands(spec: SoundInput) -> np.ndarray:
    bins, centres = np.fft.rfftfreq(spec.window, 1 / spec.rate), np.linspace(spec.low, spec.high, ROWS)
    width = max(centres[1] - centres[0], bins[1])
    return np.maximum(0, 1 - np.abs(bins[:, None] - centres) / width).astype(np.float32)


def band_power(samples: np.ndarray, spec: SoundInput) -> np.ndarray:
    """ROWS frequencies, lowest first, by frames."""
    return _bands(spec).T @ full_power(samples, spec.window, spec.hop).T


def is_tight(clip: Clip, call_seconds: float = np.inf) -> bool:
    """Whether the clip may be all call, with no moment that shows the noise. A long call has pauses that do."""
    if clip.end is not None and clip.end - clip.start < _MOSTLY * clip.seconds:
        return False
    return bool(clip.seconds < np.clip(1.5 * call_seconds, *_TIGHT_SECONDS))


def noise_floor(power: np.ndarray, tight: bool = False) -> np.ndarray:
    """For each row, a low quantile. It is not the median, since a call may fill most of a clip.

    In a `tight` clip that quantile is the call itself. Noise falls off or rises smoothly with frequency, so there the
    floor is carried under each hump of the spectrum from the rows on either side.
    """
    run = min(_SMOOTHED, power.shape[1])
    smooth = np.einsum("rsf->rs", power[:, : power.shape[1] // run * run].reshape(len(power), -1, run)) / run
    # Digital silence, as in a padded file, says nothing about the noise.
    totals = smooth.sum(0)
    if totals.min() < 1e-3 * totals.max():
        smooth = smooth[:, totals >= 1e-3 * np.median(totals[totals > 0])]
    floor = np.sort(smooth, axis=1)[:, int(_NOISE_QUANTILE * smooth.shape[1])]
    if tight:
        floor = np.maximum(np.minimum.accumulate(floor), np.minimum.accumulate(floor[::-1])[::-1])
    # A codec leaves some rows all but empty, and made-up sound may have no noise at all.
    least = max(1e-2 * np.median(floor), 1e-9 * smooth.max(), 1e-20)
    return floor + np.float32(least)


def above_noise(power: np.ndarray, tight: bool = False) -> np.ndarray:
    """Each row over its floor, which removes the recorder, its gain and any steady hum."""
    return power / noise_floor(power, tight)[:, None]


def call_ratios(clip: Clip, spec: SoundInput) -> np.ndarray:
    """The call's own frames, over the noise of the whole clip."""
    if (ratios := clip.measured.get(spec)) is not None:
        return ratios
    ratios = above_noise(band_power(clip.at(spec.rate), spec))
    return ratios[:, clip.frames(spec.frame_seconds, ratios.shape[1])]


def excess(ratios: np.ndarray) -> np.ndarray:
    """Near 0 for noise, and growing slowly with loudness, so that one click does not outweigh a faint call."""
    return np.log(np.maximum(ratios - (_CHANCE - 1), 1))


def peak(ratios: np.ndarray, one_in: int) -> float:
    """What only one value in so many reaches."""
    place = -max(1, ratios.size // one_in)
    return float(np.partition(ratios, place, axis=None)[place])


def snr(ratios: np.ndarray, spec: SoundInput) -> float:
    """In dB, over the loudest third of the band and the loudest frames that make a quarter of a call.

    So neither the pauses between syllables nor a narrow whistle's empty frequencies count against it.
    """
    levels = np.sort(ratios[np.argsort(ratios.mean(1))[-ROWS // 3 :]].mean(0))[
        -max(1, round(spec.call_seconds / spec.frame_seconds / 4)) :
    ]
    return float(10 * np.log10(max(levels.mean() - 1, 0.01)))


def call_snr(clip: Clip, spec: SoundInput) -> float:
    """Of a clip that is one call, however tightly it was cut."""
    if is_tight(clip, spec.call_seconds):
        return snr(above_noise(band_power(clip.at(spec.rate), spec), tight=True), spec)
    return snr(call_ratios(clip, spec), spec)


def moving_mean(values: np.ndarray, length: int) -> np.ndarray:
    """Centred, along the first axis, with nothing beyond the ends."""
    padded = np.zeros((len(values) + length + 1, *values.shape[1:]))
    padded[length // 2 + 1 :][: len(values)] = values
    sums = padded.cumsum(0)
    return (sums[length:-1] - sums[: len(values)]) / length


def best_stretch(gains: np.ndarray) -> tuple[int, int]:
    """The start and end of the run with the greatest sum."""
    sums = np.concatenate([[0], np.cumsum(gains)])
    end = int((sums[1:] - np.minimum.accumulate(sums[:-1])).argmax()) + 1
    return int(sums[:end].argmin()), end
