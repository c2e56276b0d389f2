"""Birds' particulars, places, people's changes, the days' digests, the review queue, and series by one bundle."""

import sqlalchemy as sa
from alembic import op

from ringless_server.db.changed_days import touch_all

revision = "0005"
down_revision = "0004"


def _table(name: str, keys: dict[str, type], needed: dict[str, type], optional: dict[str, type] | None = None) -> None:
    op.create_table(
        name,
        *(sa.Column(column, kind(), primary_key=True) for column, kind in keys.items()),
        *(sa.Column(column, kind(), nullable=False) for column, kind in needed.items()),
        *(sa.Column(column, kind()) for column, kind in (optional or {}).items()),
    )


def upgrade() -> None:
    text, a_day = sa.Text, {"station": sa.Text, "day": sa.Date}
    op.add_column("reads", sa.Column("seconds", sa.Double()))
    for table, column in (("reads", "utc"), ("visits", "utc"), ("pictures", "day"), ("sounds", "day")):
        op.create_index(f"{table}_of_a_day", table, ["station", column])
    _table("birds", {"name": text}, {}, dict.fromkeys(("ring", "sex", "species", "notes"), text))
    _table("places", {"name": text}, {"latitude": sa.Double, "longitude": sa.Double})
    _table("sound_kinds", {"sound": text}, {"kind": text})
    made = {"utc": sa.Double, "author": text, "text": text, "edits": sa.JSON}
    _table("changes", {"number": sa.Integer}, made, {"undone_by": text, "undone_utc": sa.Double})
    _table("days", a_day, {"touched": sa.BigInteger, "digested": sa.BigInteger}, {"counts": sa.JSON, "digest": sa.JSON})
    _table("doubts", {"id": text}, a_day | {"kind": text, "priority": sa.Double, "facts": sa.JSON})
    for name, columns in (
        ("in_turn", ["priority"]),
        ("of_a_kind", ["kind", "priority"]),
        ("of_a_day", ["station", "day"]),
    ):
        op.create_index(f"doubts_{name}", "doubts", columns)
    _table("reviewed", {"id": text}, {})
    _table("series", {"bundle": text} | a_day, {"files": text, "answers": sa.JSON})
    _table("alerted", {"key": text}, {"text": text})
    touch_all(op.get_bind())
