"""`ringless find` and `ringless identify`, for sound."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from ringless_models.sound.clip import Clip
from ringless_models.sound.files import read_clip
from ringless_models.sound.listener import Listener, Voiced
from ringless_models.sound.origin import origin_of
from ringless_models.sound.spectrogram import call_snr
from ringless_server.inference.tabulate import Reader
from ringless_server.registry.summary import NO_SUMMARY, Summary
from ringless_shared.io.folders import SOUNDS
from ringless_shared.records import UNKNOWN


class FoundCall(NamedTuple):
    file: str
    start: float
    end: float
    kind: str
    score: float
    snr: float
    recorded_at: str | None


class IdentifiedCall(NamedTuple):
    file: str
    individual: str
    nearest: str | None
    score: float | None
    start: float
    end: float
    kind: str
    snr: float
    recorded_at: str | None
    bundle: str
    probability: float | None


@dataclass(frozen=True)
class Named:
    """A call, between two times in its file. `voiced` is None for a duet, or a kind with no gallery."""

    start: float
    end: float
    kind: str
    snr: float
    voiced: Voiced | None


def name_clip(listener: Listener, clip: Clip, kind: str | None) -> Named:
    kind = kind or listener.kind_of(clip)
    voiced = listener.identify(clip, kind)
    spec = listener.voices[voiced.kind if voiced else next(iter(listener.voices))].spec.input
    level = call_snr(clip, spec)
    return Named(clip.start, clip.end or clip.seconds, kind or (voiced.kind if voiced else ""), level, voiced)


def calls_in(listener: Listener, file: Path, cropped: bool, kind: str | None = None) -> Iterator[Named]:
    if cropped:
        yield name_clip(listener, read_clip(file), kind)
    else:
        for call in listener.find(file):
            yield Named(call.start, call.end, call.kind, call.snr, listener.identify(call.clip, call.kind))


def _time(moment: datetime | None, seconds: float) -> str | None:
    """With the offset that the recorder gave, if it gave one."""
    return (moment + timedelta(seconds=seconds)).isoformat(timespec="milliseconds") if moment else None


def call_finder(listener: Listener) -> Reader:
    def rows_of(file: Path) -> list[FoundCall]:
        moment = origin_of(file).moment
        return [
            FoundCall(
                str(file), call.start, call.end, call.kind, call.score, round(call.snr, 1), _time(moment, call.start)
            )
            for call in listener.find(file)
        ]

    return Reader(SOUNDS, FoundCall._fields, rows_of, lambda: listener.require(detector=True, voice=False))


def call_identifier(listener: Listener, cropped: bool, summary: Summary = NO_SUMMARY) -> Reader:
    def row(file: Path, call: Named, moment: datetime | None) -> IdentifiedCall:
        verdict = call.voiced.verdict if call.voiced else None
        return IdentifiedCall(
            file=str(file),
            individual=verdict.individual if verdict else UNKNOWN,
            nearest=verdict.nearest if verdict else None,
            score=verdict.score if verdict else None,
            start=call.start,
            end=call.end,
            kind=call.kind,
            snr=round(call.snr, 1),
            recorded_at=_time(moment, call.start),
            bundle=listener.name,
            probability=summary.probability(call.voiced.kind, call.voiced.verdict.score) if call.voiced else None,
        )

    def rows_of(file: Path) -> list[IdentifiedCall]:
        moment = origin_of(file).moment
        return [row(file, call, moment) for call in calls_in(listener, file, cropped)]

    return Reader(SOUNDS, IdentifiedCall._fields, rows_of, lambda: listener.require(detector=not cropped, voice=True))
