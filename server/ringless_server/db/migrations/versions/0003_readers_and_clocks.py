"""Which reader made a read, and the true time of each boot."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("reads", sa.Column("reader", sa.Text()))
    op.add_column("reads", sa.Column("in_view", sa.Boolean(), nullable=False, server_default=sa.true()))
    needed = {sa.Text: "station boot source", sa.Double: "utc monotonic step", sa.Boolean: "synchronised"}
    op.create_table(
        "clock_fixes",
        sa.Column("id", sa.Text(), primary_key=True),
        *(sa.Column(name, kind(), nullable=False) for kind, names in needed.items() for name in names.split()),
    )
    op.create_index("fixes_of_a_boot", "clock_fixes", ["station", "boot", "monotonic"])
