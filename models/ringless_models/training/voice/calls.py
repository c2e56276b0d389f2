"""What a voice model learns from, and mixing its calls with other sites' backgrounds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ringless_models.sound.clip import Clip
from ringless_models.splits import Origins


@dataclass(frozen=True)
class Calls:
    """`clip` reads a call from the disk. `backgrounds` holds each site's noise."""

    clip: Callable[[int], Clip]
    files: list[str]
    kinds: np.ndarray
    sites: np.ndarray
    origins: Origins
    backgrounds: dict[str, list[Clip]]

    def __len__(self) -> int:
        return len(self.files)

    def only(self, which: np.ndarray) -> "Calls":
        kept = np.flatnonzero(which)
        files, parts = [self.files[index] for index in kept], (self.kinds[kept], self.sites[kept], self.origins[kept])
        return Calls(lambda index: self.clip(int(kept[index])), files, *parts, self.backgrounds)


def panned(samples: np.ndarray, background: np.ndarray) -> np.ndarray:
    """The paper's constant-energy pan with λ = 0.5. Both keep the levels at which they were recorded."""
    return np.float32(0.5**0.5) * (samples + np.resize(background, len(samples)))


def mixed(samples: np.ndarray, background: np.ndarray) -> np.ndarray:
    """The same pan, with the background first brought to the call's power."""
    noise = np.resize(background - background.mean(), len(samples))
    return panned(samples, noise * np.float32(samples.std() / max(float(noise.std()), 1e-12)))


def stratified(sizes: Sequence[int], calls: int, random: Generator) -> np.ndarray:
    """For each call, a background from each site, by its number there. None repeats until a site's are used up."""
    rounds = [[random.permutation(size) for _ in range(-(-calls // size))] for size in sizes]
    return np.array([np.concatenate(site)[:calls] for site in rounds]).reshape(len(sizes), calls).T
