"""The two hand-made feature sets that Bedoya and Molles compare KiwiNet with."""

import librosa
import numpy as np
from scipy.signal import find_peaks, peak_widths

from ringless_models.sound.clip import Clip
from ringless_models.sound.spectrogram import full_power
from ringless_shared.protocol.bundle import SoundInput


def mfcc(clip: Clip, spec: SoundInput) -> np.ndarray:
    """Means over Hamming frames of 100 ms, every 50 ms: 36 filters, pre-emphasis 0.99, a lifter of 25, and no DC.

    The paper speaks of 40 coefficients, and 36 filters give no more than 36.
    """
    sound, frame = librosa.effects.preemphasis(clip.samples, coef=0.99), clip.rate // 10
    options = {"n_fft": frame, "hop_length": frame // 2, "window": "hamming", "fmin": spec.low, "fmax": spec.high}
    return librosa.feature.mfcc(y=sound, sr=clip.rate, n_mfcc=36, n_mels=36, lifter=25, **options)[1:].mean(1)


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
