"""Running the detector: where in a spectrogram the calls are, and of which kind."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ringless_models.runtime import Runtime
from ringless_models.sound.spectrogram import moving_mean
from ringless_shared.protocol.bundle import DetectorSpec, SoundInput

BLOCK = 1024
"""Frames that the model takes at once: four calls' length, which is about a minute of a kiwi's night."""

STEP = 8
"""Frames for each of the model's answers."""

_LOUD = 100
_LEAST_SCORE = 0.4

# As shares of a call's usual length.
_COARSE, _PAUSE, _SHORTEST, _OWN_KIND, _LONGEST = 0.25, 0.15, 0.15, 0.3, 4


@dataclass(frozen=True)
class Span:
    """From step `first` to before step `last`."""

    first: int
    last: int
    kind: int
    score: float


def to_picture(ratios: np.ndarray) -> np.ndarray:
    """Loud passages are turned down, so that a bird beside the microphone looks like one some way off."""
    gain = (1 / (1 + moving_mean(ratios.max(0), 4 * STEP) / _LOUD)).astype(np.float32)
    picture = np.multiply(ratios, gain / np.float32(np.e), dtype=np.float32)
    picture += (2 - gain) / np.float32(np.e)
    return np.log(picture, out=picture)


def whole_block(ratios: np.ndarray) -> np.ndarray:
    return np.pad(ratios, ((0, 0), (0, BLOCK - ratios.shape[1])), constant_values=1)


def steps_in(share: float, spec: SoundInput) -> int:
    return max(1, round(share * spec.call_seconds / spec.frame_seconds / STEP))


def _runs(values: np.ndarray) -> list[tuple[int, int]]:
    """Of equal values."""
    edges = [0, *(np.flatnonzero(values[1:] != values[:-1]) + 1).tolist(), len(values)]
    return list(pairwise(edges))


def find_spans(chances: np.ndarray, spec: SoundInput) -> list[Span]:
    """`chances` has a row per step, with noise first.

    The coarse pass asks whether a quarter of a call's length sounds like a call on the whole. Only there do single
    steps set the bounds, so a click makes no call and a pause ends none.
    """
    calling = 1 - chances[:, 0]
    coarse = moving_mean(calling, steps_in(_COARSE, spec)) >= 0.5
    steps = np.flatnonzero(calling >= 0.5)
    spans = []
    for joined in np.split(steps, np.flatnonzero(np.diff(steps) > steps_in(_PAUSE, spec) + 1) + 1):
        if len(joined) and joined[-1] + 1 - joined[0] >= steps_in(_SHORTEST, spec) and coarse[joined].any():
            for first, last in _turns(chances[joined[0] : joined[-1] + 1, 1:], spec):
                own = chances[joined[0] + first : joined[0] + last, 1:].mean(0)
                spans.append(Span(int(joined[0] + first), int(joined[0] + last), int(own.argmax()), float(own.max())))
    return [span for span in spans if span.score >= _LEAST_SCORE]


def _turns(kinds: np.ndarray, spec: SoundInput) -> list[tuple[int, int]]:
    """Cut where one kind lastingly gives way to another, as when a female answers her mate, and cut a chorus up."""
    least, longest = steps_in(_OWN_KIND, spec), steps_in(_LONGEST, spec)
    leading = moving_mean(kinds, least).argmax(1)
    cuts, kind = [0], None
    for first, last in _runs(leading):
        if last - first >= least:
            cuts += [first] if kind not in (None, leading[first]) else []
            kind = leading[first]
    return [
        (start, min(start + longest, last))
        for first, last in pairwise([*cuts, len(kinds)])
        for start in range(first, last, longest)
    ]


class Detector:
    def __init__(self, runtime: Runtime, spec: DetectorSpec) -> None:
        self._runtime = runtime
        self.spec = spec

    def logits(self, ratios: np.ndarray) -> np.ndarray:
        outputs = self._runtime.run(to_picture(whole_block(ratios))[None, None])[0][0, :, 0].T
        return outputs[: -(-ratios.shape[1] // STEP)]

    def chances(self, ratios: np.ndarray) -> np.ndarray:
        """For up to a block of frames, a row per step: the chance of noise, then of each kind."""
        logits = self.logits(ratios)
        odds = np.exp(logits - logits.max(1, keepdims=True))
        return odds / odds.sum(1, keepdims=True)
