"""The one builder of visits. A visit is a bird's time at a station, with no lull longer than the gap."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from ringless_server.evidence.attribution import Identifier, Presence, Sighting, attribute
from ringless_server.evidence.names import SOURCES, Flag, Identity, Source
from ringless_server.evidence.observations import Observations, Picture, Read, Track
from ringless_shared.records import NOT_OURS


@dataclass(slots=True)
class Visit:
    """`pictures` are those of its pictures that show no other bird, and `picture_count` counts all."""

    start: float
    end: float
    who: Identity
    synchronised: bool
    reads: int = 0
    picture_count: int = 0
    pictures: list[Picture] = field(default_factory=list)
    tracks: list[Track] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)

    @property
    def flag(self) -> Flag | None:
        return self.who.flag

    @property
    def is_counted(self) -> bool:
        """Another species and a test tag are not."""
        return self.who.bird != NOT_OURS

    @property
    def answer(self) -> Track | None:
        """The model's own: the longest track of the name that most pictures were given."""
        if len(self.tracks) < 2:
            return self.tracks[0] if self.tracks else None
        votes = Counter[str]()
        for track in self.tracks:
            votes[track.individual] += track.pictures
        return max(self.tracks, key=lambda track: (votes[track.individual], track.pictures))

    def absorb(self, later: "Visit") -> None:
        self.end = max(self.end, later.end)
        self.who = min(self.who, later.who, key=lambda who: SOURCES.index(who.source))
        self.reads, self.picture_count = self.reads + later.reads, self.picture_count + later.picture_count
        self.pictures += later.pictures
        self.tracks += [track for track in later.tracks if track not in self.tracks[-3:]]
        self.tags += [tag for tag in later.tags if tag not in self.tags]


def believed(sources: Collection[Source], *evidence: Identity | None) -> Identity | None:
    """The first that comes from one of the sources. A model's guess stays last even if a person has moved its day."""
    return next((who for who in evidence if who and who.source in sources), None)


def _by_clock(observed: Observations) -> dict[str | None, Observations]:
    """Times from a clock that was never set can be compared only within its boot. The rest come under None."""
    clocks: dict[str | None, Observations] = defaultdict(lambda: Observations([], [], []))

    def clock(record: Read | Picture | Track) -> Observations:
        return clocks[record.boot or "" if record.synchronised is False else None]

    for read in observed.reads:
        clock(read).reads.append(read)
    for picture in observed.pictures:
        clock(picture).pictures.append(picture)
    for track in observed.tracks:
        clock(track).tracks.append(track)
    return clocks


def _pieces(
    presences: list[Presence], sightings: list[Sighting], sources: Collection[Source], synchronised: bool
) -> Iterator[Visit]:
    """Each presence and sighting as a visit of its own."""
    for presence in presences:
        # A correction renames a tag's reads, and does not bring them in where tags are not believed.
        if believed(sources, presence.by_tag) and (who := believed(sources, presence.correction, presence.by_tag)):
            yield Visit(presence.start, presence.end, who, synchronised, presence.reads, tags=[presence.tag])
    pieces = []
    for own in sightings:
        by_tag = (own.presence.correction, own.presence.by_tag) if own.presence else ()
        if who := believed(sources, own.by_label, *by_tag, own.by_model):
            labelled_tags = {
                picture.label for picture in own.pictures if picture.label and picture.label_source == "tag"
            }
            tags = [own.presence.tag] if own.presence else sorted(labelled_tags)
            tracks = [own.track] if own.track else []
            pieces.append(Visit(own.start, own.end, who, synchronised, 0, own.count, [*own.pictures], tracks, tags))
    for piece, following in pairwise(pieces):
        if piece.tracks and piece.tracks == following.tracks and piece.who.bird == following.who.bird:
            piece.end = following.start  # The track was cut for evidence that is not believed here.
    yield from pieces


def _whose(piece: Visit) -> Hashable:
    """Two unknown birds are the same only if they have the same tag, or are in the same track."""
    if piece.who.is_named:
        return piece.who.bird
    return piece.who.bird, piece.tracks[0].id if piece.who.source == "model" else piece.who.recorded


def build_visits(
    observed: Observations, identifier: Identifier, gap: float, visit_gap: float, sources: Collection[Source] = SOURCES
) -> list[Visit]:
    """In order. A second sensor adds evidence to a visit, and never a second visit."""
    visits = []
    for boot, own in _by_clock(observed).items():
        latest: dict[Hashable, Visit] = {}
        pieces = _pieces(*attribute(own, identifier, gap, visit_gap), sources, boot is None)
        for piece in sorted(pieces, key=lambda piece: piece.start):
            visit = latest.get(key := _whose(piece))
            if visit and piece.start - visit.end <= gap:
                visit.absorb(piece)
            else:
                visits.append(piece)
                latest[key] = piece
    return sorted(visits, key=lambda visit: (visit.start, visit.who.bird))
