"""Picking out sounds worth a person's ear, with no model."""

from dataclasses import dataclass

from ringless_models.sound.clip import Clip
from ringless_models.sound.spectrogram import best_stretch, call_ratios, excess
from ringless_shared.protocol.bundle import SoundInput

_WIND_HZ = 300
_LEAST_STRENGTH = 0.02
_SHORTEST, _LONGEST, _MARGIN = 2, 40, 2


@dataclass(frozen=True)
class Event:
    start: float
    strength: float
    clip: Clip


def loudest_event(clip: Clip) -> Event | None:
    """The stretch that stands out most from the noise, by loudness and length; none in steady noise."""
    hop = clip.rate // 32
    spec = SoundInput(rate=clip.rate, low=_WIND_HZ, high=clip.rate / 2, call_seconds=1, window=2 * hop, hop=hop)
    activity = excess(call_ratios(clip, spec)).mean(0)
    first, last = best_stretch(activity - activity.mean())
    strength = float((activity[first:last] - activity.mean()).sum() * spec.frame_seconds)
    if strength < _LEAST_STRENGTH:
        return None
    start = max(0, first * spec.frame_seconds - _MARGIN)
    seconds = min(_LONGEST, max(_SHORTEST, (last - first) * spec.frame_seconds) + 2 * _MARGIN)
    return Event(start, strength, clip.cut(start, start + seconds))
