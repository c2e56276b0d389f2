"""Simulated sound: birds that each have a voice of their own, in woods that each have a noise of their own.

Birds with odd numbers are males, which whistle. Females rasp, and lower.
"""

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

RATE = 8000
CALL_SECONDS = 3


def sex_of(bird: int) -> str:
    return "male" if bird % 2 else "female"


def _tone(hertz: np.ndarray, overtones: list[float]) -> np.ndarray:
    phase = 2 * np.pi * np.cumsum(hertz) / RATE
    parts = [gain * np.sin(n * phase) * (n * hertz < 0.48 * RATE) for n, gain in enumerate(overtones, 1)]
    return np.sum(parts, axis=0) * np.sin(np.linspace(0, np.pi, len(hertz))) ** 0.4


def sing(bird: int, random: Generator) -> np.ndarray:
    """A run of syllables, whose pitch, shape and beat are the bird's own but never twice the same."""
    own, male = np.random.default_rng([7, bird]), bird % 2
    pitch = own.uniform(1500, 2500) if male else own.uniform(600, 950)
    shape, beat = own.normal(0, 0.09, 4) + np.linspace(-0.1, 0.1, 4), own.uniform(0.26, 0.42)
    length, overtones = own.uniform(0.5, 0.75) * beat, [1, 0.15] if male else [0.6, 1, 0.8, 0.5]
    pitch, beat = pitch * np.exp(random.normal(0, 0.008)), beat * np.exp(random.normal(0, 0.015))
    syllables = []
    for _ in range(round(CALL_SECONDS * random.uniform(0.85, 1.15) / beat)):
        along = np.linspace(0, 1, round(length * RATE))
        syllable = _tone(
            pitch * np.exp(np.interp(along, np.linspace(0, 1, 4), shape + random.normal(0, 0.006, 4))), overtones
        )
        rasp = 1 if male else 1 + 0.8 * np.sin(2 * np.pi * 70 * length * along)
        syllables += [syllable * rasp * random.uniform(0.7, 1), np.zeros(round((beat - length) * RATE))]
    call = np.concatenate(syllables[:-1])
    return call / call.std()


def wood(site: int, seconds: float, random: Generator) -> np.ndarray:
    """Wind, a stream and an insect's steady note, with now and then an owl, a twig or a gust. Its level is about 1."""
    own, count = np.random.default_rng([8, site]), round(seconds * RATE)
    sound = lfilter([1], [1, -own.uniform(0.2, 0.8)], random.normal(0, 1, count))
    sound = sound / sound.std() + 0.3 * np.sin(2 * np.pi * own.uniform(2500, 3800) * np.arange(count) / RATE)
    for _ in range(random.poisson(seconds / 6)):
        owl = 3 * _tone(np.linspace(1, 0.85, round(0.4 * RATE)) * random.uniform(350, 1000), [1])
        twig = random.normal(0, 8, 300) * np.exp(-np.arange(300) / 60)
        gust = random.normal(0, 2, RATE) * np.hanning(RATE)
        add(sound, (owl, twig, gust)[random.integers(3)], random.uniform(0, seconds))
    return sound


def add(sound: np.ndarray, other: np.ndarray, seconds: float) -> None:
    part = sound[round(seconds * RATE) :][: len(other)]
    part += other[: len(part)]
