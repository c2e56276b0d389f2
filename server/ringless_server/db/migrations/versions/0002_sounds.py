"""Sounds, their labels, and nests."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    needed = {"purpose": sa.Text, "seconds": sa.Double, "sha256": sa.Text, "size": sa.BigInteger, "path": sa.Text}
    optional = {
        sa.Text: "station site boot take kind song bundle individual nearest request",
        sa.Double: "utc monotonic offset start end found snr score arrived",
        sa.Boolean: "synchronised",
        sa.Date: "day",
        sa.JSON: "selections",
    }
    op.create_table(
        "sounds",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("imported", sa.Boolean(), nullable=False),
        *(sa.Column(name, kind(), nullable=False) for name, kind in needed.items()),
        *(sa.Column(name, kind()) for kind, names in optional.items() for name in names.split()),
    )
    op.create_index("sounds_in_order", "sounds", ["purpose", "station", "utc"])
    op.create_index("sounds_requested", "sounds", ["request", "station"])
    op.create_table(
        "replaced_calls",
        sa.Column("call", sa.Text(), primary_key=True),
        sa.Column("station", sa.Text(), primary_key=True),
    )
    op.create_table(
        "call_labels",
        sa.Column("call", sa.Text(), sa.ForeignKey("sounds.id"), primary_key=True),
        sa.Column("individual", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
    )
    op.create_table(
        "nests",
        sa.Column("station", sa.Text(), primary_key=True),
        sa.Column("sex", sa.Text(), primary_key=True),
        sa.Column("first", sa.Date(), primary_key=True),
        sa.Column("last", sa.Date(), nullable=False),
        sa.Column("individual", sa.Text(), nullable=False),
    )
