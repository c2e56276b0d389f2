"""The rows of the plain tables. Scripts rely on these columns, so a new one goes at the end."""

from typing import NamedTuple

from ringless_server.evidence.effort import Sensor
from ringless_server.evidence.names import Flag, Source
from ringless_server.exports.export_table import Time


class ReadRow(NamedTuple):
    tag: str
    time: Time
    station: str
    clock_synchronised: bool
    reader: str | None
    individual: str | None
    source: Source
    bundle: str | None
    seconds: float | None
    site: str | None
    flag: Flag | None


class FeedrRow(NamedTuple):
    animal_id: str
    time: str
    logger_id: str
    species: str | None
    sex: str | None
    lon: float | None
    lat: float | None
    tag: str
    source: Source
    site: str | None
    utc_offset: str


class VisitRow(NamedTuple):
    start: Time
    end: Time
    station: str
    individual: str
    nearest: str | None
    score: float | None
    pictures: int
    gap: float
    bundle: str | None
    clock_synchronised: bool
    source: Source
    model_said: str | None
    tag: str | None
    reads: int
    site: str | None
    flag: Flag | None


class IdentificationRow(NamedTuple):
    file: str
    individual: str | None
    nearest: str | None
    score: float | None
    time: Time | None
    station: str
    tag: str | None
    x: float
    y: float
    width: float
    height: float
    bundle: str | None
    clock_synchronised: bool | None
    source: Source
    model_said: str | None


class CallRow(NamedTuple):
    file: str
    time: Time | None
    individual: str | None
    nearest: str | None
    score: float | None
    station: str | None
    kind: str | None
    snr: float | None
    start: float | None
    end: float | None
    bundle: str | None
    clock_synchronised: bool | None
    source: Source
    model_said: str | None


class BirdRow(NamedTuple):
    individual: str
    ring: str | None
    sex: str | None
    species: str | None
    tags: str
    visits: int
    pictures: int
    calls: int
    last_seen: Time | None
    last_station: str
    notes: str | None
    ringed: str | None
    died: str | None


class EffortRow(NamedTuple):
    station: str
    site: str | None
    sensor: Sensor
    start: Time
    end: Time
