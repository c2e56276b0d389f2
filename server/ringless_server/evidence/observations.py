"""What a station's sensors and models recorded, as typed rows."""

from dataclasses import dataclass
from datetime import date
from typing import NamedTuple, TypedDict

from sqlalchemy import ColumnElement, Connection, Table, func, select

from ringless_server.db import schema
from ringless_server.db.changed_days import NOWHERE
from ringless_server.evidence.dates import DAY_SECONDS
from ringless_server.evidence.names import Source
from ringless_shared.tags import parse_tag


class Verdict(TypedDict):
    individual: str
    nearest: str
    score: float


class FoundBird(TypedDict):
    box: list[float]
    found: float
    verdict: Verdict | None


class Read(NamedTuple):
    """`seconds` is how long a logger went on reading the tag."""

    utc: float
    tag: str
    boot: str
    monotonic: float
    in_view: bool
    synchronised: bool
    seconds: float | None


@dataclass(slots=True, eq=False)
class Picture:
    """`birds` is None if no model has examined it. An imported picture has no boot, and may have no time."""

    id: str
    day: date | None
    utc: float | None
    boot: str | None
    monotonic: float | None
    synchronised: bool | None
    trigger: str
    tag: str | None
    cropped: bool
    path: str
    arrived: float | None
    label: str | None
    labelled_by: str | None
    bundle: str | None
    birds: list[FoundBird] | None

    @property
    def moment(self) -> float:
        """For ordering the pictures of one boot."""
        return (self.utc if self.boot is None else self.monotonic) or 0

    @property
    def is_crowded(self) -> bool:
        return len(self.birds or ()) > 1

    @property
    def label_source(self) -> Source:
        """Whoever imported a label, or put a bird in an enclosure, vouches for it, unless the label is a tag."""
        imported_tag = self.labelled_by == "import" and parse_tag(self.label or "")
        return "tag" if self.labelled_by == "tag" or imported_tag else "person"


class Track(NamedTuple):
    """One bird as a model followed it from picture to picture, with the model's answer. A row of `schema.visits`."""

    id: str
    utc: float
    boot: str | None
    monotonic: float
    synchronised: bool
    seconds: float
    gap: float
    pictures: int
    bundle: str
    individual: str
    nearest: str
    score: float


@dataclass(slots=True)
class Call:
    """`start` and `end` are seconds into its file. `individual`, `nearest` and `score` are a model's answer."""

    id: str
    imported: bool
    day: date | None
    utc: float | None
    synchronised: bool | None
    seconds: float
    start: float | None
    end: float | None
    kind: str | None
    snr: float | None
    path: str
    arrived: float | None
    bundle: str | None
    individual: str | None
    nearest: str | None
    score: float | None
    label: str | None


class RunAnswers(TypedDict):
    """What `reidentify` stores of one station's day. Each of the `visits` has the fields of a Track."""

    pictures: dict[str, list[FoundBird]]
    visits: list[dict[str, object]]
    calls: dict[str, Verdict]


@dataclass(frozen=True)
class Observations:
    """Of one station, each in order of time."""

    reads: list[Read]
    pictures: list[Picture]
    tracks: list[Track]


def at_station(table: Table, station: str) -> ColumnElement[bool]:
    return table.c.station.is_(None) if station == NOWHERE else table.c.station == station


def _reaching(table: Table, station: str, start: float, end: float) -> list[ColumnElement[bool]]:
    """Rows that last into a period, having begun up to a day before it."""
    lasts = table.c.utc + func.coalesce(table.c.seconds, 0) >= start
    return [table.c.station == station, table.c.utc >= start - DAY_SECONDS, table.c.utc < end, lasts]


def load_reads(connection: Connection, station: str, start: float, end: float) -> list[Read]:
    query = select(*schema.reads.c[Read._fields]).where(*_reaching(schema.reads, station, start, end))
    return list(map(Read._make, connection.execute(query.order_by(schema.reads.c.utc)).all()))


def load_tracks(connection: Connection, station: str, start: float, end: float) -> list[Track]:
    query = select(*schema.visits.c[Track._fields]).where(*_reaching(schema.visits, station, start, end))
    return list(map(Track._make, connection.execute(query.order_by(*schema.visits.c["utc", "id"]))))


def load_pictures(connection: Connection, *conditions: ColumnElement[bool]) -> list[Picture]:
    pictures, labels, answers = schema.pictures, schema.labels, schema.identifications
    columns = pictures.c[Picture.__match_args__[:-4]]
    query = select(*columns, labels.c.individual, labels.c.source, answers.c.bundle, answers.c.birds).outerjoin(labels)
    query = query.outerjoin(answers, answers.c.picture == pictures.c.id).where(*conditions)
    rows = connection.execute(query.order_by(pictures.c.utc.nulls_first(), pictures.c.id))
    return list({row[0]: Picture(*tuple(row)) for row in rows}.values())


def load_calls(connection: Connection, *conditions: ColumnElement[bool]) -> list[Call]:
    """A nest is no label here, since a neighbour may be heard at it."""
    sounds, labels = schema.sounds, schema.call_labels
    query = select(*sounds.c[Call.__match_args__[:-1]], labels.c.individual).outerjoin(labels)
    query = query.where(schema.standing_call, *conditions).order_by(sounds.c.utc.nulls_first(), sounds.c.id)
    return [Call(*tuple(row)) for row in connection.execute(query)]


def load_run(connection: Connection, bundle: str, station: str, day: date) -> RunAnswers:
    runs = schema.series.c
    stored = connection.scalar(
        select(runs.answers).where(runs.bundle == bundle, runs.station == station, runs.day == day)
    )
    return stored or RunAnswers(pictures={}, visits=[], calls={})
