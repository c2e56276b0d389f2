"""How to mix a recording's channels, when one microphone may be broken or wired the wrong way round."""

import numpy as np

_WINDOW, _MOST_WINDOWS = 256, 4000
_INVERTED = -0.3
"""Two microphones at one place agree, or are independent. They correlate below this only if one is inverted."""

_LOUDER, _LIVELIER = 10, 3


def channel_weights(samples: np.ndarray) -> np.ndarray:
    """For samples of shape (time, channel). The mean, unless a channel only hisses or would cancel another."""
    count, windows = samples.shape[1], len(samples) // _WINDOW
    if count == 1 or windows < 8:
        return np.full(count, 1 / count, np.float32)
    some = samples[: windows * _WINDOW].reshape(windows, _WINDOW, count)[:: 1 + windows // _MOST_WINDOWS]
    spectra = np.fft.rfft(np.nan_to_num(some, posinf=0, neginf=0) * np.hanning(_WINDOW)[:, None], axis=1)[:, 2:-2]
    power = np.abs(spectra) ** 2 + 1e-20
    floors = np.median(power, axis=0)
    level = np.median(floors, axis=0)
    # Hiss is the same at every moment and every pitch. So is a dead channel, so the quiet one must be livelier.
    events = (power / floors).max((0, 1))
    colour = np.divide(*np.quantile(floors, [0.9, 0.1], axis=0))
    quiet = np.where(power.max((0, 1)) > 1e-19, level, np.inf).argmin()
    livelier = (events[quiet] > _LIVELIER * events) | (colour[quiet] > _LIVELIER * colour)
    used = ~((level > _LOUDER * level[quiet]) & livelier)
    agreement = (spectra * spectra[..., quiet, None].conj()).real.sum((0, 1))
    inverted = agreement < _INVERTED * np.sqrt(power.sum((0, 1)) * power[..., quiet].sum())
    return (np.where(inverted, -1, 1) * used / used.sum()).astype(np.float32)
