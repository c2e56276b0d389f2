"""The store's tables. Times are UTC seconds. A change here needs a migration."""

from functools import partial
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Date,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    exists,
    false,
    true,
)

metadata = MetaData()

EVERYONE = ""
"""The group of a station that is in none."""

FROM_A_LOG = "log"
"""In place of a boot, for a read from a logger's file."""

NOISE = "noise"


type AnyColumn = Column[Any]

_needed = partial(Column, nullable=False)


def _stamp(nullable: bool = False) -> list[AnyColumn]:
    return [
        Column("utc", Double, nullable=nullable),
        Column("boot", Text, nullable=nullable),
        Column("monotonic", Double, nullable=nullable),
        Column("synchronised", Boolean, nullable=nullable),
    ]


stations = Table(
    "stations",
    metadata,
    Column("name", Text, primary_key=True),
    _needed("password_sha256", Text),
    Column("last_seen", Double),
    Column("heartbeat", JSON),
    _needed("group", Text, server_default=""),
    _needed("revoked", Boolean, server_default=false()),
    # The serials of its latest orders: for a bundle, to change settings, and to send everything again.
    *(_needed(name, BigInteger, server_default="0") for name in ("serial", "changes_serial", "resend")),
    Column("ordered", Text),
    Column("changes", JSON),
    Column("mosquitto_hash", Text),
    Column("issued", Double),  # when its settings file was written or renewed
)

users = Table(
    "users",
    metadata,
    Column("name", Text, primary_key=True),
    _needed("password_sha256", Text),
    _needed("role", Text, server_default="manager"),
)

sessions = Table(
    "sessions",
    metadata,
    Column("token_sha256", Text, primary_key=True),
    _needed("name", Text),
    _needed("expires", Double),
)

# A tag, or a name that was merged away. `individual` may in turn be an alias, so that each merge can be taken apart.
aliases = Table("aliases", metadata, Column("name", Text, primary_key=True), _needed("individual", Text))

# Who wore a tag when, both days included. A tag with no row here belongs to its bird for all time.
tags = Table(
    "tags",
    metadata,
    Column("tag", Text, primary_key=True),
    Column("first", Date, primary_key=True),
    _needed("last", Date),
    _needed("individual", Text),
)

test_tags = Table("test_tags", metadata, Column("tag", Text, primary_key=True))

# A person's word that what a tag or a model took for `name` on these days was `individual`. They apply in order.
moves = Table(
    "moves",
    metadata,
    Column("turn", Integer, primary_key=True, autoincrement=False),
    _needed("name", Text),
    _needed("first", Date),
    _needed("last", Date),
    _needed("stations", JSON),  # empty for all
    _needed("individual", Text),
)


def _a_read() -> list[AnyColumn]:
    return [
        Column("id", Text, primary_key=True),
        _needed("station", Text),
        *_stamp(),
        _needed("tag", Text),
        Column("reader", Text),
        _needed("in_view", Boolean, server_default=true()),
        Column("seconds", Double),  # for which a logger went on reading it
        Column("change", Integer),  # the import that brought it
    ]


reads = Table(
    "reads",
    metadata,
    *_a_read(),
    Index("reads_of_a_day", "station", "utc"),
    Index("reads_in_order", "station", "boot", "monotonic"),
)

# Reads that a corrected import took the place of, kept so that it can be undone.
replaced_reads = Table(
    "replaced_reads", metadata, *_a_read(), Column("replaced_by", Integer, primary_key=True, autoincrement=False)
)

# Where a later import found its reads there already. They become its own if the earlier import is undone.
shared_reads = Table(
    "shared_reads",
    metadata,
    Column("change", Integer, primary_key=True, autoincrement=False),
    Column("station", Text, primary_key=True),
    Column("first", Double, primary_key=True),
    Column("last", Double, primary_key=True),
)

clock_fixes = Table(
    "clock_fixes",
    metadata,
    Column("id", Text, primary_key=True),
    _needed("station", Text),
    *_stamp(),
    _needed("source", Text),
    _needed("step", Double),
    Index("fixes_of_a_boot", "station", "boot", "monotonic"),
)

pictures = Table(
    "pictures",
    metadata,
    Column("id", Text, primary_key=True),
    Column("station", Text),
    *_stamp(nullable=True),
    Column("day", Date),
    _needed("trigger", Text),  # a station's, or import
    Column("tag", Text),
    _needed("cropped", Boolean),
    _needed("perch", JSON),
    _needed("sha256", Text, index=True),
    _needed("size", BigInteger),
    _needed("path", Text),  # under media/
    Column("arrived", Double),  # null until the file is whole
    Index("pictures_of_a_day", "station", "day"),
    Index("pictures_of_a_boot", "station", "boot", "monotonic"),
)

labels = Table(
    "labels",
    metadata,
    Column("picture", Text, ForeignKey("pictures.id"), primary_key=True),
    _needed("individual", Text),
    _needed(
        "source", Text
    ),  # import, enclosure, person, or tag for a log's; a station's tags are judged at each retrain
)

outlines = Table(
    "outlines",
    metadata,
    Column("picture", Text, ForeignKey("pictures.id"), primary_key=True),
    Column("source", Text, primary_key=True),  # person, or a teacher's name
    _needed("birds", JSON),
)

identifications = Table(
    "identifications",
    metadata,
    Column("id", Text, primary_key=True),
    _needed("station", Text),
    _needed("picture", Text, index=True),
    _needed("bundle", Text),
    _needed("birds", JSON),
)

visits = Table(
    "visits",
    metadata,
    Column("id", Text, primary_key=True),
    _needed("station", Text),
    *_stamp(),
    _needed("seconds", Double),
    _needed("gap", Double),
    _needed("pictures", Integer),
    _needed("bundle", Text),
    _needed("individual", Text),
    _needed("nearest", Text),
    _needed("score", Double),
    Column("tag", Text),  # of the bird that it really was; empty if no tag says, and null until that is looked into
    Column("day", Date),  # set with the tag
    Index("visits_of_a_day", "station", "utc"),
    Index("visits_of_a_boot", "station", "boot", "monotonic"),
    Index("visits_of_a_tag", "tag"),
    Index("visits_of_a_bundle", "bundle", "day"),
)

deployments = Table(
    "deployments",
    metadata,
    Column("number", Integer, primary_key=True),
    _needed("bundle", Text),
    _needed("utc", Double),
    _needed("withdrawn", Boolean),
    _needed("group", Text, server_default=""),
    _needed("on_trial", Boolean, server_default=false()),
    Column("canary", Text),
    Column("why", Text),  # it was withdrawn
)

sounds = Table(
    "sounds",
    metadata,
    Column("id", Text, primary_key=True),
    _needed("purpose", Text),  # recording, call, background or event; or example, for the detector
    _needed("imported", Boolean),
    Column("station", Text),  # or an imported sound's recorder
    Column("site", Text),
    *_stamp(nullable=True),
    Column("day", Date),
    Column("take", Text),
    Column("offset", Double),
    _needed("seconds", Double),
    Column("kind", Text),
    Column("song", Text),
    Column("selections", JSON(none_as_null=True)),  # an example's calls, each as start, end and kind
    # What a station heard: the call's bounds in the file, the detector's score, and the identification.
    *(Column(name, Double) for name in ("start", "end", "found", "snr", "score")),
    *(Column(name, Text) for name in ("bundle", "individual", "nearest")),
    _needed("sha256", Text),
    _needed("size", BigInteger),
    _needed("path", Text),  # under media/
    Column("request", Text),  # wanted until a recording arrives, or gone if the station no longer has it
    Column("arrived", Double),
    Index("sounds_in_order", "purpose", "station", "utc"),
    Index("sounds_of_a_day", "station", "day"),
    Index("sounds_of_a_boot", "station", "boot", "monotonic"),
    Index("sounds_requested", "request", "station"),
)

replaced_calls = Table(
    "replaced_calls", metadata, Column("call", Text, primary_key=True), Column("station", Text, primary_key=True)
)

call_labels = Table(
    "call_labels",
    metadata,
    Column("call", Text, ForeignKey("sounds.id"), primary_key=True),
    _needed("individual", Text),
    _needed("source", Text),  # import or person; labels by nest are worked out at each retrain
)

nests = Table(
    "nests",
    metadata,
    Column("station", Text, primary_key=True),
    Column("sex", Text, primary_key=True),
    Column("first", Date, primary_key=True),
    _needed("last", Date),
    _needed("individual", Text),
)

# What was said of a bird under one of its names. `evidence.names` puts a merged bird's rows together.
birds = Table(
    "birds",
    metadata,
    Column("name", Text, primary_key=True),
    *(Column(name, Text) for name in ("ring", "sex", "species", "notes")),
    *(Column(name, Date) for name in ("ringed", "died")),
)

# Where the station `name` stood, from `start` (0 if not stated) until before `end`. The latest start wins.
places = Table(
    "places",
    metadata,
    Column("name", Text, primary_key=True),
    Column("start", Double, primary_key=True, server_default="0"),
    Column("end", Double),
    Column("site", Text),
    _needed("latitude", Double),
    _needed("longitude", Double),
)

effort = Table(
    "effort",
    metadata,
    Column("station", Text, primary_key=True),
    Column("sensor", Text, primary_key=True),  # reader, camera or microphone
    Column("source", Text, primary_key=True),  # person; or, from a run of heartbeats, working or faulty
    Column("start", Double, primary_key=True),
    _needed("end", Double),
)

# What a person heard in a station's sound.
sound_kinds = Table("sound_kinds", metadata, Column("sound", Text, primary_key=True), _needed("kind", Text))

changes = Table(
    "changes",
    metadata,
    Column("number", Integer, primary_key=True),
    _needed("utc", Double),
    _needed("author", Text),
    _needed("text", Text),
    Column("undone_by", Text),  # empty for what cannot be undone here
    Column("undone_utc", Double),
    Column("new_names", JSON),  # each name that it brought in, with what that bird was called until then
)

# A row as it was before and after a change. Null stands for no row.
edits = Table(
    "edits",
    metadata,
    Column("change", Integer, primary_key=True, autoincrement=False),
    Column("turn", Integer, primary_key=True, autoincrement=False),
    _needed("table_name", Text),
    _needed("key", Text),  # JSON with sorted keys
    Column("before", JSON),
    Column("after", JSON),
    Index("edits_of_a_row", "table_name", "key"),
)

# The settings under which `days` and the `day` columns were worked out.
basis = Table("basis", metadata, Column("setting", Text, primary_key=True), _needed("value", Text))


def _a_stations_day() -> list[AnyColumn]:
    return [Column("station", Text, primary_key=True), Column("day", Date, primary_key=True)]


# The digest is up to date when `digested` has caught up with `touched`.
days = Table(
    "days",
    metadata,
    *_a_stations_day(),
    _needed("touched", BigInteger),
    _needed("digested", BigInteger),
    Column("counts", JSON),
    Column("digest", JSON),  # null for a day with no records
    Column("names", JSON),  # the tags and names that the digest rests on
)

doubts = Table(
    "doubts",
    metadata,
    Column("id", Text, primary_key=True),
    _needed("station", Text),
    _needed("day", Date),
    _needed("kind", Text),
    _needed("priority", Double),
    _needed("facts", JSON),
    Index("doubts_in_turn", "priority"),
    Index("doubts_of_a_kind", "kind", "priority"),
    Index("doubts_of_a_day", "station", "day"),
)

reviewed = Table("reviewed", metadata, Column("id", Text, primary_key=True))

# `files` tells whether media has come since.
series = Table(
    "series",
    metadata,
    Column("bundle", Text, primary_key=True),
    *_a_stations_day(),
    _needed("files", Text),
    _needed("answers", JSON),
)

# The alerts that the webhook has been told of.
alerted = Table("alerted", metadata, Column("key", Text, primary_key=True), _needed("text", Text))

standing_call = (
    (sounds.c.purpose == "call")
    & ~exists().where(replaced_calls.c.call == sounds.c.id, replaced_calls.c.station == sounds.c.station)
    & ~exists().where(sound_kinds.c.sound == sounds.c.id, sound_kinds.c.kind == NOISE)
)
"""A call that no later detector has given another kind, and no person has found to be noise."""
