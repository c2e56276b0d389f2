"""Calls that fill their clips, as a finch's do when they are cut out by hand: a steady stack of harmonics."""

import numpy as np

from ringless_models.sound.clip import Clip

RATE = 44_100


def short_call(pitch, formant, seconds, seed, margin=0.0):
    """The harmonics are strongest at the `formant`. A `margin` of noise lies on each side."""
    random, times = np.random.default_rng(seed), np.arange(round(seconds * RATE)) / RATE
    harmonics = np.arange(1, 8000 // pitch) * pitch * random.normal(1, 0.005)
    strengths = np.exp(-(((harmonics - formant) / 2000) ** 2))
    call = strengths @ np.sin(2 * np.pi * harmonics[:, None] * times + random.uniform(0, 7, (len(harmonics), 1)))
    call *= np.minimum(1, np.minimum(times, seconds - times) / 0.015)
    sound = np.pad(call / call.std(), round(margin * RATE))
    return Clip(((sound + random.normal(0, 0.01, len(sound))) / 10).astype(np.float32), RATE)
