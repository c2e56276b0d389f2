"""Groups, orders, revocation, canaries, tagged visits, people who log in, and other names for a bird."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def _with_default(name: str, kind: sa.types.TypeEngine, default: object) -> sa.Column:
    return sa.Column(name, kind, nullable=False, server_default=default)  # type: ignore[arg-type]


def upgrade() -> None:
    added: dict[str, list[sa.Column]] = {
        "stations": [
            _with_default("group", sa.Text(), ""),
            _with_default("revoked", sa.Boolean(), sa.false()),
            *(_with_default(name, sa.BigInteger(), "0") for name in ("serial", "changes_serial", "resend")),
            sa.Column("ordered", sa.Text()),
            sa.Column("changes", sa.JSON()),
            sa.Column("mosquitto_hash", sa.Text()),
        ],
        "deployments": [
            _with_default("group", sa.Text(), ""),
            _with_default("on_trial", sa.Boolean(), sa.false()),
            sa.Column("canary", sa.Text()),
            sa.Column("why", sa.Text()),
        ],
        "visits": [sa.Column("tag", sa.Text()), sa.Column("day", sa.Date())],
    }
    for table, columns in added.items():
        for column in columns:
            op.add_column(table, column)
    for table in ("pictures", "visits", "sounds"):
        op.create_index(f"{table}_of_a_boot", table, ["station", "boot", "monotonic"])
    op.create_index("visits_of_a_tag", "visits", ["tag"])
    op.create_index("visits_of_a_bundle", "visits", ["bundle", "day"])
    for table, other in (("users", "password_sha256"), ("aliases", "individual")):
        op.create_table(
            table, sa.Column("name", sa.Text(), primary_key=True), sa.Column(other, sa.Text(), nullable=False)
        )
