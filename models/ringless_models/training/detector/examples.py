"""What the detector learns from: blocks of spectrogram, with what is known of each step."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ringless_models.sound.clip import Clip
from ringless_models.sound.detector import BLOCK, STEP, Detector, steps_in
from ringless_models.sound.files import stretches
from ringless_models.sound.scanner import scan_file
from ringless_models.sound.spectrogram import above_noise, band_power, excess, moving_mean
from ringless_shared.protocol.bundle import SoundInput

NOISE, UNSURE = 0, -1
Selection = tuple[float, float, str]
"""A call's start, end and kind."""


@dataclass(frozen=True)
class Example:
    """A file with `selections` is noise outside them. One with a `kind` holds such a call somewhere.

    One with neither is all noise.
    """

    path: Path
    kind: str | None = None
    selections: tuple[Selection, ...] = ()

    @property
    def kinds(self) -> set[str]:
        return {self.kind} if self.kind else {kind for _, _, kind in self.selections}

    def calls(self) -> Iterator[Clip]:
        """Clips that hold a call, for finding the species' band and call length."""
        for start, clip in stretches(self.path, 120):
            if self.kind:
                yield clip
                return
            for first, last, _ in self.selections:
                if start <= first < start + clip.seconds:
                    lead = min(first - start, last - first)
                    cut = clip.cut(first - start - lead, 2 * last - first - start)
                    yield Clip(cut.samples, cut.rate, lead, lead + last - first)
                    return


class ExampleResult(NamedTuple):
    """`hits` has each marked call's kind, and whether the detector found it and gave it that kind."""

    hits: list[tuple[str, bool]]
    false_calls: int
    noise_seconds: float


def check_example(detector: Detector, example: Example) -> ExampleResult:
    heard, length = [], 0.0
    for length, calls in scan_file(detector, example.path):  # noqa: B007 (the last length is the file's)
        heard += [(call.start, call.end, call.kind) for call in calls]
    marked = [(0, length, example.kind)] if example.kind else example.selections
    hits = [(kind, any(a < end and b > start and its == kind for a, b, its in heard)) for start, end, kind in marked]
    false = sum(not any(a < end and b > start for start, end, _ in marked) for a, b, _ in heard)
    return ExampleResult(hits, false, max(0, length - sum(end - start for start, end, _ in marked)))


@dataclass
class Block:
    """`labels` has a class for each step, or UNSURE. `holds` is the class of a call whose place is not known."""

    ratios: np.ndarray
    labels: np.ndarray
    holds: int = NOISE


def _spectrograms(path: Path, spec: SoundInput) -> Iterator[tuple[float, np.ndarray]]:
    for start, clip in stretches(path, BLOCK * spec.frame_seconds):
        ratios = above_noise(band_power(clip.at(spec.rate), spec)).clip(0, 60_000).astype(np.float16)
        yield start, np.pad(ratios, ((0, 0), (0, -ratios.shape[1] % STEP)), constant_values=1)


def activity(ratios: np.ndarray) -> np.ndarray:
    """For each step."""
    return excess(ratios.astype(np.float32)).mean(0).reshape(-1, STEP).mean(1)


def blocks_of(example: Example, spec: SoundInput, kinds: list[str], most_noise: int) -> list[Block]:
    """Every block with a selection, and the liveliest others. A file with only a kind gives its liveliest block."""
    marked, others = [], []
    for start, ratios in _spectrograms(example.path, spec):
        labels = np.full(ratios.shape[1] // STEP, UNSURE if example.kind else NOISE)
        times = start + (np.arange(len(labels)) + 0.5) * STEP * spec.frame_seconds
        half = STEP * spec.frame_seconds / 2
        for first, last, kind in example.selections:
            if last > start and first < times[-1] + half:
                within, number = (times > first - half / 2) & (times < last + half / 2), kinds.index(kind) + 1
                labels[within] = np.where(np.isin(labels[within], (NOISE, number)), number, UNSURE)
        block = Block(ratios, labels, kinds.index(example.kind) + 1 if example.kind else NOISE)
        if not example.kind and labels.any():
            marked.append(block)
        else:
            others.append((moving_mean(activity(ratios), steps_in(1, spec)).max(), block))
            others = sorted(others, key=lambda ranked: -ranked[0])[: 1 if example.kind else most_noise]
    return marked + [block for _, block in others]
