"""Dated tags, lives and sites; effort; changes that can be undone in any order; users' roles and sessions."""

import json
from datetime import datetime, timedelta
from itertools import pairwise

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def _table(name: str, keys: dict[str, type], needed: dict[str, type], optional: dict[str, type]) -> sa.Table:
    return op.create_table(
        name,
        *(sa.Column(column, kind(), primary_key=True, autoincrement=False) for column, kind in keys.items()),
        *(sa.Column(column, kind(), nullable=False) for column, kind in needed.items()),
        *(sa.Column(column, kind()) for column, kind in optional.items()),
    )


def _date_places() -> None:
    old = op.get_bind().execute(sa.text("SELECT name, latitude, longitude FROM places")).mappings().all()
    op.drop_table("places")
    places = op.create_table(
        "places",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("start", sa.Double(), primary_key=True, server_default="0"),
        sa.Column("end", sa.Double()),
        sa.Column("site", sa.Text()),
        sa.Column("latitude", sa.Double(), nullable=False),
        sa.Column("longitude", sa.Double(), nullable=False),
    )
    op.bulk_insert(places, [dict(row) for row in old])


def _give_edits_a_table() -> None:
    keys, needed = {"change": sa.Integer, "turn": sa.Integer}, {"table_name": sa.Text, "key": sa.Text}
    edits = _table("edits", {**keys}, {**needed}, {"before": sa.JSON, "after": sa.JSON})
    op.create_index("edits_of_a_row", "edits", ["table_name", "key"])
    op.add_column("changes", sa.Column("new_names", sa.JSON()))
    connection = op.get_bind()
    changes = sa.table("changes", sa.column("number"), *(sa.column(name, sa.JSON) for name in ("edits", "new_names")))
    for number, text in connection.execute(sa.text("SELECT number, text FROM changes")).all():
        own = connection.execute(sa.select(changes.c.edits).where(changes.c.number == number)).scalar_one()
        rows = [
            {"change": number, "turn": turn, "table_name": edit["table"]}
            | {"key": json.dumps(edit["key"], sort_keys=True), "before": edit["before"], "after": edit["after"]}
            for turn, edit in enumerate(own)
        ]
        op.bulk_insert(edits, rows)
        if text.startswith("Renamed "):  # Its first edit made the old name an alias of the new.
            renamed = {own[0]["after"]["individual"]: own[0]["after"]["name"]}
            connection.execute(changes.update().where(changes.c.number == number).values(new_names=renamed))
    op.drop_column("changes", "edits")


def _hold_reset_clocks_apart() -> None:
    """A logger's clock starts again on 1 January of a year long past, and only that one day used to be doubted.

    A station's logged days are held apart if they begin in the first week of a year and end five years or more
    before the study's next reads.
    """
    connection = op.get_bind()
    reads = sa.table("reads", *map(sa.column, ("station", "boot", "utc")), sa.column("synchronised", sa.Boolean))
    number, logged = sa.func.round(reads.c.utc / 86_400 - 0.5), reads.c.boot == "log"
    believed = sa.select(number).where(reads.c.synchronised).distinct()
    numbers = sorted(map(int, connection.scalars(believed)))
    gaps = [earlier for earlier, later in pairwise(numbers) if later - earlier > 5 * 365]
    if not gaps:
        return
    early = logged & (reads.c.utc < (gaps[-1] + 2) * 86_400)
    for station, first in connection.execute(
        sa.select(reads.c.station, sa.func.min(reads.c.utc)).where(early).group_by(reads.c.station)
    ).all():
        # A day is added, since in zones east of Greenwich the year begins before it does in UTC.
        if (datetime(1970, 1, 2) + timedelta(seconds=first)).timetuple().tm_yday <= 8:
            connection.execute(reads.update().where(early, reads.c.station == station).values(synchronised=False))


def upgrade() -> None:
    text = sa.Text
    op.add_column("stations", sa.Column("issued", sa.Double()))
    op.add_column("users", sa.Column("role", text(), nullable=False, server_default="manager"))
    _table("sessions", {"token_sha256": text}, {"name": text, "expires": sa.Double}, {})
    _table("tags", {"tag": text, "first": sa.Date}, {"last": sa.Date, "individual": text}, {})
    _table("test_tags", {"tag": text}, {}, {})
    days = {"first": sa.Date, "last": sa.Date}
    _table("moves", {"turn": sa.Integer}, {"name": text, **days, "stations": sa.JSON, "individual": text}, {})
    for column in ("ringed", "died"):
        op.add_column("birds", sa.Column(column, sa.Date()))
    op.add_column("reads", sa.Column("change", sa.Integer()))
    stamp = {"utc": sa.Double, "boot": text, "monotonic": sa.Double, "synchronised": sa.Boolean}
    _table(
        "replaced_reads",
        {"id": text, "replaced_by": sa.Integer},
        {"station": text, **stamp, "tag": text, "in_view": sa.Boolean},
        {"reader": text, "seconds": sa.Double, "change": sa.Integer},
    )
    _table("shared_reads", {"change": sa.Integer, "station": text, "first": sa.Double, "last": sa.Double}, {}, {})
    _table("effort", {"station": text, "sensor": text, "source": text, "start": sa.Double}, {"end": sa.Double}, {})
    # With no basis stored, every day is worked out again when the study is opened.
    _table("basis", {"setting": text}, {"value": text}, {})
    op.add_column("days", sa.Column("names", sa.JSON()))
    op.execute("UPDATE days SET digested = 0, counts = NULL, digest = NULL")
    _date_places()
    _give_edits_a_table()
    _hold_reset_clocks_apart()
