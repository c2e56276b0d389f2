"""Feature sets that need no training, including the two that Bedoya and Molles compare KiwiNet with."""

import numpy as np
from scipy.fft import dct
from scipy.signal import find_peaks, lfilter, peak_widths

from ringless_models.sound.clip import Clip
from ringless_models.sound.spectrogram import full_power
from ringless_shared.protocol.bundle import SoundInput


def _cepstra(
    samples: np.ndarray, rate: int, frame: int, hop: int, band: tuple[float, float], filters: int
) -> np.ndarray:
    """Mel-frequency cepstral coefficients without the first, a row per frame."""
    mels = np.log(700 + np.fft.rfftfreq(frame, 1 / rate))
    edges = np.linspace(np.log(700 + band[0]), np.log(700 + band[1]), filters + 2)
    triangles = np.maximum(0, 1 - np.abs(mels[:, None] - edges[1:-1]) / (edges[1] - edges[0]))
    return dct(np.log(full_power(samples, frame, hop) @ triangles + 1e-10), norm="ortho")[:, 1:]


def mfcc_means(clip: Clip, spec: SoundInput) -> np.ndarray:
    """The paper's: means over frames of 100 ms, every 50 ms, with 36 filters and a pre-emphasis of 0.99."""
    frame, sound = clip.rate // 10, lfilter([1, -0.99], 1, clip.samples)
    return _cepstra(sound, clip.rate, frame, frame // 2, (spec.low, spec.high), 36).mean(0)


def mfcc_statistics(clip: Clip, spec: SoundInput) -> np.ndarray:
    """The mean and the deviation of 23 coefficients over frames of 512 samples, and the log of the length."""
    cepstra = _cepstra(clip.samples, clip.rate, 512, 128, (spec.low, spec.high), 40)[:, :23]
    return np.r_[cepstra.mean(0), cepstra.std(0), np.log(clip.seconds)]


def spectro_temporal(clip: Clip, spec: SoundInput) -> np.ndarray:
    """Call and syllable length, the pause between syllables, their number, and three frequencies, within the band."""
    hertz = np.fft.rfftfreq(spec.window, 1 / spec.rate)
    band = (hertz >= spec.low) & (hertz <= spec.high)
    power, hertz = full_power(clip.at(spec.rate), spec.window, spec.hop)[:, band], hertz[band]
    envelope, spectrum = np.convolve(power.mean(1), np.hanning(9), "same"), power.mean(0)
    peaks = find_peaks(np.pad(envelope, 1), prominence=0.1 * np.ptp(envelope))[0]
    widths, _, starts, ends = peak_widths(np.pad(envelope, 1), peaks)
    pause = np.mean(starts[1:] - ends[:-1]) if len(peaks) > 1 else 0
    times = np.array([ends[-1] - starts[0], widths.mean(), pause]) * spec.frame_seconds
    pitches = hertz[spectrum.argmax()], hertz @ spectrum / spectrum.sum(), np.ptp(hertz[spectrum >= spectrum.max() / 2])
    return np.array([*times, len(peaks), *pitches])
