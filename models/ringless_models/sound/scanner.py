"""Finding calls in sound as it comes, with a memory that does not grow however long it lasts."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr

from ringless_models.sound.clip import Clip
from ringless_models.sound.detector import BLOCK, STEP, Detector, find_spans, steps_in
from ringless_models.sound.spectrogram import ROWS, above_noise, band_power, call_ratios, snr

_EDGE = 4 * STEP
"""Frames at each end of a block whose answers come from the next block, which hears round them."""

_LEAST_SNR = 0
"""A detection that is weaker than the noise is taken to be false."""

_MARGIN = 0.3
"""Sound kept on each side of a call, as a share of a call's length. Nothing further off changes its bounds."""


@dataclass(frozen=True)
class Call:
    """Times are from the start of the sound. `clip` begins `clip.start` seconds before the call."""

    start: float
    end: float
    kind: str
    score: float
    snr: float
    clip: Clip


class Scanner:
    """The calls found do not depend on how the sound is cut into pieces."""

    def __init__(self, detector: Detector, rate: int) -> None:
        self._detector, self._spec, self.rate = detector, detector.spec.input, rate
        self._resampler = soxr.ResampleStream(rate, self._spec.rate, 1) if rate != self._spec.rate else None
        self._step_seconds = STEP * self._spec.frame_seconds
        # Each buffer has the place of its first item: in samples as they came, in frames, and in steps.
        self._sound: list[np.ndarray] = []
        self._power = np.zeros((ROWS, 0), np.float32)
        self._chances = np.zeros((0, 1 + len(detector.spec.kinds)), np.float32)
        self._first_sample = self._first_frame = self._first_step = 0
        self._unframed = np.zeros(0, np.float32)
        self._heard = 0

    @property
    def seconds(self) -> float:
        return self._heard / self.rate

    @property
    def settled(self) -> float:
        """Every call that starts before this time has been given out."""
        return self._first_step * self._step_seconds

    def hear(self, samples: np.ndarray, last: bool = False) -> list[Call]:
        self._sound.append(samples)
        self._heard += len(samples)
        self._frame(self._resampler.resample_chunk(samples, last) if self._resampler else samples)
        scored = len(self._chances)
        while (start := max(0, self._due - _EDGE)) + BLOCK <= self._frames:
            self._score(start, start + BLOCK - _EDGE)
        if last and self._due < self._frames:
            self._score(max(0, -((BLOCK - self._frames) // STEP) * STEP), self._frames)
        return self._give_out(last) if len(self._chances) > scored or (last and scored) else []

    def end(self) -> list[Call]:
        return self.hear(np.zeros(0, np.float32), last=True)

    @property
    def _frames(self) -> int:
        return self._first_frame + self._power.shape[1]

    @property
    def _due(self) -> int:
        """The first frame with no answer yet."""
        return (self._first_step + len(self._chances)) * STEP

    def _frame(self, samples: np.ndarray) -> None:
        samples = np.concatenate([self._unframed, samples])
        if len(samples) >= self._spec.window:
            power = band_power(samples, self._spec)
            self._power = np.concatenate([self._power, power], axis=1)
            samples = samples[power.shape[1] * self._spec.hop :]
        self._unframed = samples

    def _score(self, start: int, until: int) -> None:
        """The block stays in the buffer, since the last one reaches back into it."""
        self._power, self._first_frame = self._power[:, start - self._first_frame :], start
        chances = self._detector.chances(above_noise(self._power[:, :BLOCK]))
        new = chances[(self._due - start) // STEP : -((start - until) // STEP)]
        self._chances = np.concatenate([self._chances, new])

    def _give_out(self, last: bool) -> list[Call]:
        spans, margin = find_spans(self._chances, self._spec), steps_in(_MARGIN, self._spec)
        done = len(self._chances) if last else self._last_break(margin)
        if not last and len(self._chances) - done > 4 * BLOCK // STEP:  # A chorus with no break in it.
            done = max([len(self._chances) // 2, *(span.first for span in spans)])
        sound = Clip(np.concatenate(self._sound), self.rate)
        offset, around = self._first_sample / self.rate, margin * self._step_seconds
        calls = []
        for span in (span for span in spans if span.last <= done):
            start, end = ((self._first_step + step) * self._step_seconds for step in (span.first, span.last))
            end, lead = min(end, self.seconds), min(around, start - offset)
            samples = sound.cut(start - lead - offset, end + around - offset).samples.copy()
            clip = Clip(samples, self.rate, lead, lead + end - start)
            ratios = clip.measured[self._spec] = call_ratios(clip, self._spec)
            if (level := snr(ratios, self._spec)) >= _LEAST_SNR:
                calls.append(Call(start, end, self._detector.spec.kinds[span.kind], span.score, level, clip))
        self._chances, self._first_step = self._chances[done:], self._first_step + done
        spent = max(0, int((self.settled - around) * self.rate) - self._first_sample)
        self._sound, self._first_sample = [sound.samples[spent:]], self._first_sample + spent
        return calls

    def _last_break(self, margin: int) -> int:
        """The middle of the last stretch of two margins with no call in it."""
        calling = np.concatenate([[0], np.cumsum(self._chances[:, 0] <= 0.5)])
        quiet = np.flatnonzero(calling[2 * margin :] == calling[: -2 * margin])
        return int(quiet[-1]) + margin if len(quiet) else 0


def scan_file(detector: Detector, path: Path) -> Iterator[tuple[float, list[Call]]]:
    """The seconds read so far, and the calls that they have settled."""
    from ringless_models.sound.files import pieces  # A station never needs FFmpeg.

    scanner = None
    for piece in pieces(path):
        scanner = scanner or Scanner(detector, piece.rate)
        calls = scanner.hear(piece.samples)
        yield scanner.seconds, calls
    if scanner:
        yield scanner.seconds, scanner.end()
