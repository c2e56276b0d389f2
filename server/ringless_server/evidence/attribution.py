"""Deciding which of a station's reads, pictures and tracks are the same bird.

A tag at the antenna says who the lone bird in a picture is, and a track carries that to its other pictures.
A person's label on a picture does the same, and overrules the tag for that stay.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import accumulate, groupby
from typing import Protocol

from ringless_server.evidence.names import Identity, Source
from ringless_server.evidence.observations import Observations, Picture, Read, Track
from ringless_shared.records import TAG_PRESENCE_SECONDS

_SAME_MOMENT = 0.02
"""Seconds by which a track's ends may miss its pictures' times."""


class Identifier(Protocol):
    def day_of(self, utc: float) -> date: ...

    def identify(self, name: str, source: Source, day: date) -> Identity: ...


@dataclass(slots=True, eq=False)
class Presence:
    """A tag at an antenna without a break. `correction` is who a person says that it really was."""

    start: float
    end: float
    tag: str
    in_view: bool
    by_tag: Identity
    reads: int = 0
    correction: Identity | None = None


@dataclass(slots=True, eq=False)
class Sighting:
    """A track, the part of one that shows one bird, or a picture that is in no track.

    `pictures` are those with no other bird in them, and `count` includes the rest.
    """

    start: float
    end: float
    count: int
    pictures: list[Picture] = field(default_factory=list)
    track: Track | None = None
    by_model: Identity | None = None
    by_label: Identity | None = None
    presence: Presence | None = None


class Timeline[Span: (Presence, Sighting)]:
    def __init__(self, spans: Iterable[Span]) -> None:
        self._spans: list[Span] = sorted(spans, key=lambda span: span.start)
        self._starts = [span.start for span in self._spans]
        self._reach = list(accumulate((span.end for span in self._spans), max))

    def during(self, start: float, end: float, margin: float = 0) -> list[Span]:
        start, end = start - margin, end + margin
        near = self._spans[bisect_left(self._reach, start) : bisect_right(self._starts, end)]
        return [span for span in near if span.end >= start]


def _presences(reads: Iterable[Read], identifier: Identifier, gap: float) -> list[Presence]:
    """Each is within one day, since a tag may be another bird's the next."""
    found, lull = [], min(gap, 2 * TAG_PRESENCE_SECONDS)
    latest: dict[tuple[str, bool, date], Presence] = {}
    for utc, tag, _, _, in_view, _, seconds in reads:
        presence = latest.get(key := (tag, in_view, identifier.day_of(utc)))
        if presence is None or utc - presence.end > lull:
            presence = latest[key] = Presence(utc, utc, tag, in_view, identifier.identify(tag, "tag", key[2]))
            found.append(presence)
        presence.reads += 1
        if (end := utc + seconds if seconds else utc) > presence.end:
            presence.end = end
    return found


def _spread[Value](times: Sequence[float], values: Sequence[Value | None]) -> Sequence[Value | None]:
    """Each missing value is filled with the nearest in time."""
    known = [place for place, value in enumerate(values) if value is not None]
    if len(known) in (0, len(values)):
        return values

    def nearest(place: int) -> int:
        after = bisect_left(known, place)
        return min(known[max(0, after - 1) : after + 1], key=lambda other: abs(times[other] - times[place]))

    return [values[nearest(place)] for place in range(len(values))]


def _time(picture: Picture) -> float:
    return picture.utc or 0


def _give_out(pictures: Iterable[Picture], tracks: list[Sighting]) -> list[Picture]:
    """Put each picture of one bird into its track. Returns those that are in none."""
    timeline, loose = Timeline(tracks), list[Picture]()
    for picture in pictures:
        around = timeline.during(_time(picture), _time(picture), _SAME_MOMENT) if picture.birds else []
        around = [sighting for sighting in around if sighting.track and sighting.track.boot == picture.boot]
        if len(around) > 1 and picture.birds and (verdict := picture.birds[0]["verdict"]):
            around = [own for own in around if own.track and own.track.individual == verdict["individual"]]
        (around[0].pictures if len(around) == 1 else loose).append(picture)
    return loose


def _cut(
    whole: Sighting, perch: Timeline[Presence], label_of: Callable[[Picture], Identity | None]
) -> Iterator[Sighting]:
    """A track is cut where the tag changes, or a person's label does, since the tracker can miss a change of bird."""
    times = [_time(picture) for picture in whole.pictures]
    on_perch = (perch.during(time, time) for time in times)
    presences = _spread(times, [own[0] if len({other.tag for other in own}) == 1 else None for own in on_perch])
    parts: list[Sighting] = []
    for _, group in groupby(
        zip(whole.pictures, presences, strict=True), lambda pair: pair[1] and (pair[1].tag, pair[1].by_tag)
    ):
        pairs = list(group)
        labels = _spread([_time(picture) for picture, _ in pairs], [label_of(picture) for picture, _ in pairs])
        for label, same in groupby(zip(pairs, labels, strict=True), lambda item: item[1]):
            pictures, (presence, *_) = zip(*(pair for pair, _ in same), strict=True)
            span = _time(pictures[0]), _time(pictures[-1])
            parts.append(Sighting(*span, len(pictures), list(pictures), whole.track, whole.by_model, label, presence))
    if parts:
        parts[0].start, parts[-1].end = whole.start, whole.end
        parts[0].count += max(0, whole.count - len(whole.pictures))
    yield from parts or [whole]


def _alone(picture: Picture, perch: Timeline[Presence], label: Identity | None) -> Sighting:
    time = _time(picture)
    around = perch.during(time, time) or [
        presence for presence in perch.during(time, time, TAG_PRESENCE_SECONDS) if presence.tag == picture.tag
    ]
    around = [presence for presence in around if presence.tag == picture.tag] or around
    presence = around[0] if len({other.tag for other in around}) == 1 and picture.trigger != "empty" else None
    # With no label it adds nothing to the time for which the tag was there.
    time = min(max(time, presence.start), presence.end) if presence and not label else time
    return Sighting(time, time, 1, [picture], by_label=label, presence=presence)


def _match_the_rest(sightings: list[Sighting], perch: Timeline[Presence], identifier: Identifier) -> None:
    """A tagged bird that was never alone in a picture is still one of the birds that the camera followed.

    Its track is the one that the model gave its name, or else came nearest to it, or else was least sure of.
    """
    tracks, pairs = Timeline(sighting for sighting in sightings if sighting.track), []
    for sighting in (own for own in sightings if own.presence is None):
        if not (sighting.track and sighting.by_model):
            continue
        nearest = identifier.identify(sighting.track.nearest, "model", identifier.day_of(sighting.start))
        for presence in perch.during(sighting.start, sighting.end, TAG_PRESENCE_SECONDS):
            bird, overlaps = presence.by_tag.bird, presence.start <= sighting.end and sighting.start <= presence.end
            # Where the two only come close, a station's own picture must have been taken for that tag.
            taken_for = {picture.tag for picture in sighting.pictures if picture.boot}
            if not overlaps and taken_for and presence.tag not in taken_for:
                continue
            named = (sighting.by_label or sighting.by_model).bird == bird and presence.by_tag.is_named
            pairs.append(((not named, not overlaps, nearest.bird != bird, sighting.track.score), sighting, presence))
    for (unnamed, apart, *_), sighting, presence in sorted(pairs, key=lambda pair: pair[0]):
        rivals = tracks.during(sighting.start, sighting.end)
        rivals += tracks.during(presence.start, presence.end, TAG_PRESENCE_SECONDS) if apart else []
        taken = any(rival.presence and rival.presence.tag == presence.tag for rival in rivals)
        if sighting.presence is None and not (unnamed and taken):
            sighting.presence = presence


def _correct(sightings: list[Sighting], presences: list[Presence], visit_gap: float) -> None:
    """A person's label speaks for the tag's whole stay. A list that came with another camera's pictures does not."""
    timeline, corrected = Timeline(presences), False
    for sighting in sorted((own for own in sightings if own.by_label), key=lambda own: own.count):
        by_person = any(
            picture.label and (picture.boot or picture.labelled_by == "person") for picture in sighting.pictures
        )
        if sighting.presence and sighting.by_label and sighting.by_label.source == "person" and by_person:
            for presence in timeline.during(sighting.start, sighting.end, TAG_PRESENCE_SECONDS):
                if presence.tag == sighting.presence.tag:
                    presence.correction, corrected = sighting.by_label, True
    stays: dict[str, list[list[Presence]]] = defaultdict(list)
    ends: dict[str, float] = {}
    for presence in presences if corrected else []:
        if presence.tag not in ends or presence.start - ends[presence.tag] > visit_gap:
            stays[presence.tag].append([])
        stays[presence.tag][-1].append(presence)
        ends[presence.tag] = max(presence.end, ends.get(presence.tag, presence.end))
    for stay in (stay for own in stays.values() for stay in own):
        corrections = _spread([presence.start for presence in stay], [presence.correction for presence in stay])
        for presence, correction in zip(stay, corrections, strict=True):
            presence.correction = correction


def attribute(
    observed: Observations, identifier: Identifier, gap: float, visit_gap: float
) -> tuple[list[Presence], list[Sighting]]:
    """For observations that are on one clock. `visit_gap` is the study's, and `gap` the one that was asked for."""

    def label_of(picture: Picture) -> Identity | None:
        day = identifier.day_of(_time(picture))
        return None if picture.label is None else identifier.identify(picture.label, picture.label_source, day)

    presences = _presences(observed.reads, identifier, gap)
    perch = Timeline(presence for presence in presences if presence.in_view)
    tracks = [
        Sighting(
            *(track.utc, track.utc + track.seconds, track.pictures),
            track=track,
            by_model=identifier.identify(track.individual, "model", identifier.day_of(track.utc)),
        )
        for track in observed.tracks
    ]
    loose = _give_out((own for own in observed.pictures if own.utc is not None and not own.is_crowded), tracks)
    sightings = [part for whole in tracks for part in _cut(whole, perch, label_of)]
    for picture in loose:
        # An enclosure's label is on every picture, even of an empty perch.
        is_empty = picture.birds == [] and picture.labelled_by != "person"
        sightings.append(_alone(picture, perch, None if is_empty else label_of(picture)))
    _match_the_rest(sightings, perch, identifier)
    _correct(sightings, presences, visit_gap)
    return presences, sightings
